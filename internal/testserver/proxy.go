package testserver

import (
	"net"
	"sync"
	"testing"
	"time"
)

// Proxy forwards a loopback port to a server, and misbehaves on request as a network does.
type Proxy struct {
	Port int

	workers sync.WaitGroup

	mu             sync.Mutex
	changed        *sync.Cond
	target         string
	links          map[*link]bool
	silent         bool
	turnAway       int
	latency        time.Duration
	bytesPerSecond int
	roundTrips     int
}

type link struct {
	client, server net.Conn
	// isAsked is true while the client was the last to speak. A server speaks first, in answer to being dialled.
	isAsked bool
}

// parcel is data in flight.
type parcel struct {
	data []byte
	due  time.Time
}

// NewProxy listens until the test ends.
func NewProxy(t testing.TB, s *Server) *Proxy {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Port: listener.Addr().(*net.TCPAddr).Port, target: address(s.Port), links: map[*link]bool{}}
	p.changed = sync.NewCond(&p.mu)
	var accepting sync.WaitGroup
	accepting.Go(func() { p.accept(listener) })
	t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
		p.Cut()
		p.workers.Wait()
	})
	return p
}

// Cut closes every open connection. New ones are still accepted.
func (p *Proxy) Cut() {
	p.update(func() {
		for l := range p.links {
			p.drop(l)
		}
	})
}

// TurnAway closes the next so many connections as soon as they are made.
func (p *Proxy) TurnAway(connections int) { p.update(func() { p.turnAway = connections }) }

// Ports gives the ports from which the server sees the open connections come.
func (p *Proxy) Ports() (ports []int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		ports = append(ports, l.server.LocalAddr().(*net.TCPAddr).Port)
	}
	return ports
}

// Redirect leads new connections to another server, as a load balancer may.
func (p *Proxy) Redirect(s *Server) { p.update(func() { p.target = address(s.Port) }) }

// Silence holds back all data, on open and new connections, without closing any.
func (p *Proxy) Silence(silent bool) { p.update(func() { p.silent = silent }) }

// Shape adds latency to each round trip and limits each connection's rate in each direction.
// Zero turns either off.
func (p *Proxy) Shape(latency time.Duration, bytesPerSecond int) {
	p.update(func() { p.latency, p.bytesPerSecond = latency, bytesPerSecond })
}

// RoundTrips counts the times, on all connections since the last call, that the client has heard from the server after speaking.
func (p *Proxy) RoundTrips() (count int) {
	p.update(func() { count, p.roundTrips = p.roundTrips, 0 })
	return count
}

func (p *Proxy) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

// drop needs the lock held.
func (p *Proxy) drop(l *link) {
	delete(p.links, l)
	_ = l.client.Close()
	_ = l.server.Close()
}

func (p *Proxy) accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		target, isTurnedAway := p.target, p.turnAway > 0
		p.turnAway = max(p.turnAway-1, 0)
		p.mu.Unlock()
		if isTurnedAway {
			_ = client.Close()
			continue
		}
		server, err := net.Dial("tcp", target)
		if err != nil {
			_ = client.Close()
			continue
		}
		l := &link{client: client, server: server, isAsked: true}
		p.update(func() { p.links[l] = true })
		p.forward(l, client, server)
		p.forward(l, server, client)
	}
}

// forward reads ahead of its writes, so that latency delays data without lowering the rate.
func (p *Proxy) forward(l *link, from, to net.Conn) {
	inFlight := make(chan parcel, 64)
	p.workers.Go(func() {
		defer close(inFlight)
		p.receive(l, from, inFlight)
	})
	p.workers.Go(func() {
		p.deliver(l, to, inFlight)
		p.awaitVoice(l)
		p.update(func() { p.drop(l) })
		for open := true; open; { // Frees a receiver that is blocked on a full channel.
			_, open = <-inFlight
		}
	})
}

func (p *Proxy) receive(l *link, from net.Conn, inFlight chan<- parcel) {
	buffer := make([]byte, 32<<10)
	var wireFree time.Time
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		p.mu.Lock()
		latency, bytesPerSecond := p.latency, p.bytesPerSecond
		l.isAsked = l.isAsked || from == l.client
		p.mu.Unlock()
		if now := time.Now(); wireFree.Before(now) || bytesPerSecond == 0 {
			wireFree = now
		}
		if bytesPerSecond > 0 {
			wireFree = wireFree.Add(time.Duration(n) * time.Second / time.Duration(bytesPerSecond))
		}
		inFlight <- parcel{data: append([]byte(nil), buffer[:n]...), due: wireFree.Add(latency / 2)}
	}
}

func (p *Proxy) deliver(l *link, to net.Conn, inFlight <-chan parcel) {
	for next := range inFlight {
		time.Sleep(time.Until(next.due))
		p.awaitVoice(l)
		if to == l.client {
			p.noteAnswer(l)
		}
		if _, err := to.Write(next.data); err != nil {
			return
		}
	}
}

func (p *Proxy) noteAnswer(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.isAsked {
		l.isAsked, p.roundTrips = false, p.roundTrips+1
	}
}

// awaitVoice blocks while the proxy is silent and the link is open.
func (p *Proxy) awaitVoice(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.silent && p.links[l] {
		p.changed.Wait()
	}
}

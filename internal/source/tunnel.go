package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	keepaliveInterval = 15 * time.Second
	// keepaliveMisses is how many intervals may pass without an answer.
	keepaliveMisses = 3
)

// SSHOptions describe a bastion through which the server is reached.
type SSHOptions struct {
	Host string
	Port int
	User string
	// PrivateKey is PEM text or a path.
	PrivateKey, Passphrase string
	// HostKey holds the accepted keys, one a line: as in authorized_keys or known_hosts, or a SHA256 fingerprint.
	HostKey string
}

// tunnel carries all connections over one SSH session, which it opens again when it is lost.
type tunnel struct {
	address   string
	config    *ssh.ClientConfig
	keepalive time.Duration
	// session holds the current client, or nil. Taking it out is a lock that a context can give up on.
	session chan *ssh.Client
}

func newTunnel(o SSHOptions) (*tunnel, error) {
	signer, err := loadSigner(o.PrivateKey, o.Passphrase)
	if err != nil {
		return nil, err
	}
	pins, err := parseHostKeys(o.HostKey)
	if err != nil {
		return nil, err
	}
	t := &tunnel{
		address: net.JoinHostPort(bareHost(o.Host), strconv.Itoa(cmp.Or(o.Port, 22))),
		config: &ssh.ClientConfig{
			User:              o.User,
			Auth:              []ssh.AuthMethod{ssh.PublicKeys(signer)},
			HostKeyCallback:   pins.check,
			HostKeyAlgorithms: pins.algorithms,
		},
		keepalive: keepaliveInterval,
		session:   make(chan *ssh.Client, 1),
	}
	t.session <- nil
	return t, nil
}

func (t *tunnel) close() {
	if client := <-t.session; client != nil {
		_ = client.Close()
	}
	t.session <- nil
}

func (t *tunnel) dial(ctx context.Context, network, address string) (net.Conn, error) {
	var client *ssh.Client
	select {
	case client = <-t.session:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer func() { t.session <- client }()

	if client != nil {
		conn, err := forward(ctx, client, network, address)
		if err == nil || ctx.Err() != nil || errors.As(err, new(*ssh.OpenChannelError)) {
			return conn, err
		}
		_ = client.Close()
	}
	client, err := t.connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("SSH tunnel %s: %w", t.address, err)
	}
	go keepAlive(client, t.keepalive)
	return forward(ctx, client, network, address)
}

// connect logs in. A fingerprint does not tell its key's type, so on a mismatch the host's other keys are tried.
func (t *tunnel) connect(ctx context.Context) (*ssh.Client, error) {
	config := *t.config
	var mismatch error
	for {
		client, err := t.handshake(ctx, &config)
		if wrong, ok := errors.AsType[*hostKeyError](err); ok {
			mismatch = cmp.Or(mismatch, error(wrong))
			if config.HostKeyAlgorithms = wrong.otherAlgorithms(config.HostKeyAlgorithms); len(config.HostKeyAlgorithms) > 0 {
				continue
			}
			return nil, mismatch
		}
		if mismatch != nil && errors.As(err, new(*ssh.AlgorithmNegotiationError)) {
			return nil, mismatch
		}
		return client, err
	}
}

func (t *tunnel) handshake(ctx context.Context, config *ssh.ClientConfig) (*ssh.Client, error) {
	transport, err := dialDirect(ctx, "tcp", t.address)
	if err != nil {
		return nil, fmt.Errorf("%w: check ssh_tunnel's host and port", err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = transport.Close() })
	defer stop()

	conn, channels, requests, err := ssh.NewClientConn(transport, t.address, config)
	switch {
	case err == nil:
		return ssh.NewClient(conn, channels, requests), nil
	case errors.As(err, new(*hostKeyError)), errors.As(err, new(*ssh.AlgorithmNegotiationError)):
		return nil, err
	case strings.Contains(err.Error(), "unable to authenticate"):
		return nil, fmt.Errorf("the key was refused for user %q: check ssh_tunnel's username and private_key", config.User)
	}
	return nil, transientError{fmt.Errorf("%s: check that ssh_tunnel's host and port lead to an SSH server", err.Error())}
}

// forward opens a channel to the server. It is bridged through a pipe, because an SSH channel has no
// deadlines and closing one waits for the other side.
func forward(ctx context.Context, client *ssh.Client, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	channel, err := client.DialContext(ctx, network, address)
	if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		if refusal.Reason == ssh.Prohibited {
			return nil, fmt.Errorf("the SSH host does not forward there (%w): allow it with AllowTcpForwarding and PermitOpen", err)
		}
		return nil, transientError{fmt.Errorf("the SSH host cannot reach it (%w): give host and port as seen from there", err)}
	}
	if err != nil {
		return nil, transientError{fmt.Errorf("the SSH tunnel did not open a channel (%s): check the SSH host and the network behind it", err.Error())}
	}
	near, far := net.Pipe()
	go relay(far, channel)
	go relay(channel, far)
	return near, nil
}

func relay(to io.WriteCloser, from io.Reader) {
	_, _ = io.Copy(to, from) // whoever uses the connection sees it end
	_ = to.Close()
}

// keepAlive keeps an idle session open, and closes one whose host has stopped answering.
func keepAlive(client *ssh.Client, interval time.Duration) {
	ended := make(chan struct{})
	go func() {
		_ = client.Wait()
		close(ended)
	}()
	for {
		select {
		case <-ended:
			return
		case <-time.After(interval):
		}
		watchdog := time.AfterFunc(keepaliveMisses*interval, func() { _ = client.Close() })
		_, _, _ = client.SendRequest("keepalive@openssh.com", true, nil) // a refusal is an answer too
		watchdog.Stop()
	}
}

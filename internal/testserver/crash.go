package testserver

// Crash kills the server, which gets no chance to close its log or to flush its tables. Restart starts it again.
func (s *Server) Crash() { s.process.Kill() }

package emit

// isMerged reports whether the stream's feeds are members. It needs the lock. Other jobs may fill such a stream too, so
// it never gets ACTIVATE_VERSION.
func (s *Stream) isMerged() bool { return s.feeds[0].Spec.Member.IsSet() }

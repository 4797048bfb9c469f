package tap

import "errors"

// ErrDifferences is wrapped by the error of a verification that ran and found the target unlike the source.
var ErrDifferences = errors.New("the target differs from the source")

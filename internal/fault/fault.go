// Package fault marks errors by what mends them: an edit of flags, config, catalog or state, or a new plan.
package fault

import (
	"errors"
	"fmt"
)

type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

// Input formats an error in what the tap was given. The text names the cause, then the remedy.
func Input(format string, args ...any) error {
	return inputError{fmt.Errorf(format, args...)}
}

// IsInput reports whether err, or an error that it wraps, came from Input.
func IsInput(err error) bool {
	return errors.As(err, new(inputError))
}

// ErrTableChanged stops the work on a plan, so that a new one can be made for the table as it has become.
var ErrTableChanged = errors.New("the table changed during the run")

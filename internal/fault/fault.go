// Package fault marks the errors that a person mends by editing flags, config, catalog or state.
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

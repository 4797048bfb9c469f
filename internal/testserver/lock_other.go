//go:build !unix

package testserver

import "errors"

func lockFile(string) (unlock func(), err error) {
	return nil, errors.New("the test servers need a Unix system")
}

func hasEnded(int) bool { return false }

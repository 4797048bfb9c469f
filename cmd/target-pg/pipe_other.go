//go:build !linux

package main

import "os"

// enlargePipe does nothing where a pipe has a fixed size.
func enlargePipe(*os.File) {}

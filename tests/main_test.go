// Package tests runs the built binary against real servers.
package tests

import (
	"testing"

	"tap-mysql/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

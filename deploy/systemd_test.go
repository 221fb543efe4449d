//go:build linux

package deploy

import (
	"bytes"
	"testing"
)

// The packages install to /usr/bin, and people to /usr/local/bin. systemd looks for a bare name in both.
func TestTheUnitFindsTheProgramWhereverItIsInstalled(t *testing.T) {
	if !bytes.Contains(read(t, "systemd/toolgate.service"), []byte("\nExecStart=toolgate serve ")) {
		t.Error("ExecStart must name toolgate with no folder")
	}
}

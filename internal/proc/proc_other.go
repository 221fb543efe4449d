//go:build !linux

package proc

import "os"

func executable() string {
	path, _ := os.Executable() // starting "" reports the failure
	return path
}

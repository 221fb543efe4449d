package main

import "os"

// pollable has nothing to gain on Windows, whose anonymous pipes always block.
func pollable(stdin, stdout *os.File) (in, out *os.File, restore func()) {
	return stdin, stdout, func() {}
}

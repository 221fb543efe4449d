package shell

import (
	"io"
	"os"
)

// copyBuffered is never reached: pipes here have no deadlines, and are read to their end.
func copyBuffered(io.Writer, *os.File) {}

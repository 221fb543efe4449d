package hooks

import (
	"context"
	"fmt"
)

// maxOutputBytes bounds what is read from a hook. It leaves room for a rewritten input or result.
const maxOutputBytes = 32 << 20

// output collects what a hook says. Too much ends the hook, since the part that is cut could hold its decision.
type output struct {
	data []byte
	stop context.CancelCauseFunc
}

type outputTooLongError struct{}

func (outputTooLongError) Error() string {
	return fmt.Sprintf("its output is longer than %d MB", maxOutputBytes>>20)
}

func (o *output) Write(p []byte) (int, error) {
	if len(o.data)+len(p) > maxOutputBytes {
		o.stop(outputTooLongError{})
		return 0, outputTooLongError{}
	}
	o.data = append(o.data, p...)
	return len(p), nil
}

package native

import (
	"context"
	"errors"
)

// Windows has no sandbox to run a command in, so a client's own is only judged.
const canWrap = false

func newTicket(string, string) (*ticket, error)            { return nil, errors.ErrUnsupported }
func (*ticket) await(context.Context) (*redemption, error) { return nil, errors.ErrUnsupported }
func (*redemption) onHangUp(context.Context, func())       {}

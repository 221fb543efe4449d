package upstream

import (
	"context"
	"errors"

	"github.com/toolgate/toolgate/internal/wire"
)

// maxMessageBytes is the size limit of a message from a server.
const maxMessageBytes = 64 << 20

// transport carries messages to a server, and gives those that come back to its conn.
type transport interface {
	// send delivers a message. For a request, c is its call, and send may last until that is over.
	send(ctx context.Context, m *wire.Message, c *call) error
	// ready is told the protocol version once the handshake is done.
	ready(version string)
	close()
}

// openTransport starts the process, or prepares the HTTP client, that a connection's entry names.
func openTransport(ctx context.Context, c *conn) (transport, error) {
	switch c.server.config.Type {
	case "http":
		return &streamableTransport{remote: newRemote(c.server), conn: c}, nil
	case "sse":
		return c.server.openSSE(ctx, c)
	default:
		return c.server.startProcess(c)
	}
}

// undelivered marks an error after which the server is known not to have acted, so that a retry is safe.
type undelivered struct{ error }

func (u undelivered) Unwrap() error { return u.error }

func isUndelivered(err error) bool {
	_, ok := errors.AsType[undelivered](err)
	return ok
}

package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
)

// discoverWait is how long server/discover may go unanswered before initialize is tried beside it: some legacy servers ignore it.
const discoverWait = time.Second

// maxHandshakeBytes bounds the answer to a handshake, whose instructions are kept and given to every client.
const maxHandshakeBytes = 1 << 20

// clientCapabilities are declared in the handshake and for lists. Those serve every caller, so they offer all that a caller might.
const clientCapabilities = `{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{"listChanged":true},` +
	`"extensions":{"` + wire.ExtensionApps + `":{"mimeTypes":["text/html;profile=mcp-app"]}}}`

// dial connects to the server and shakes hands. version pins the protocol, unless it is "".
func (s *server) dial(ctx context.Context, version string) (*conn, error) {
	if s.config.Type == "sse" {
		version = min(cmp.Or(version, wire.Legacy), wire.Legacy)
	}
	c := newConn(s)
	var err error
	c.transport, err = s.hub.openTransport(ctx, c)
	if err != nil {
		c.fail(err)
		return nil, err
	}
	s.hub.closing.Go(func() {
		<-c.lifetime.Done()
		c.transport.close()
	})
	err = c.handshake(ctx, version)
	if err == nil {
		return c, nil
	}
	if isUndelivered(err) && s.config.Type == "stdio" {
		_ = pause.For(c.lifetime, 4*exitGrace) // its exit will say more than a broken pipe
	}
	crash := context.Cause(c.lifetime)
	c.fail(err)
	if crash != nil && version == "" && ctx.Err() == nil {
		return s.dial(ctx, wire.Legacy) // some legacy servers exit at a method that they do not know
	}
	return nil, cmp.Or(crash, err)
}

// isHandshake reports whether a request is one that opens a connection. It cannot be cancelled.
func isHandshake(method string) bool {
	return method == "initialize" || method == "server/discover"
}

// handshakeReply is the outcome of server/discover, if modern, or else of initialize.
type handshakeReply struct {
	modern bool
	result []byte
	err    error
}

func (c *conn) handshake(ctx context.Context, version string) error {
	var reply handshakeReply
	switch {
	case version == "":
		reply = c.negotiate(ctx)
	case !slices.Contains(mcp.SupportedProtocolVersions(), version):
		return fmt.Errorf("its protocolVersion must be one of %v", mcp.SupportedProtocolVersions())
	case version >= wire.Modern:
		reply = c.discover(ctx)
	default:
		reply = c.initialize(ctx, version)
	}
	if reply.err != nil {
		return reply.err
	}
	return c.adopt(reply)
}

// negotiate finds out which generation the server speaks. It tries the modern one, and the legacy one if that fails or is slow.
func (c *conn) negotiate(ctx context.Context) handshakeReply {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	replies := make(chan handshakeReply, 2)
	go func() { replies <- c.discover(ctx) }()
	select {
	case reply := <-replies:
		// Another method would fare no better with a server that cannot be reached, or wants a login.
		if reply.err == nil || isUndelivered(reply.err) || errors.Is(reply.err, ErrLoginNeeded) {
			return reply
		}
		return c.initialize(ctx, wire.Legacy)
	case <-time.After(discoverWait):
	}

	go func() { replies <- c.initialize(ctx, wire.Legacy) }()
	first := <-replies
	if first.err != nil {
		return <-replies
	}
	if !first.modern {
		return first
	}
	// A server that accepts initialize too is legacy from then on, so that answer decides.
	select {
	case legacy := <-replies:
		if legacy.err == nil {
			return legacy
		}
	case <-time.After(listTimeout):
	}
	return first
}

func (c *conn) discover(ctx context.Context) handshakeReply {
	meta := c.modernMeta(nil, []byte(clientCapabilities))
	result, err := c.sendHandshake(ctx, "server/discover", rawjson.Object{}.Add("_meta", meta.Bytes()))
	versions := slices.Collect(rawjson.Elements(rawjson.Get(result, "supportedVersions")))
	speaksModern := slices.ContainsFunc(versions, func(version []byte) bool { return rawjson.Text(version) == wire.Modern })
	if err == nil && !speaksModern {
		err = fmt.Errorf("it does not speak protocol %s", wire.Modern)
	}
	return handshakeReply{modern: true, result: result, err: err}
}

func (c *conn) initialize(ctx context.Context, version string) handshakeReply {
	params := rawjson.Object{}.AddText("protocolVersion", version).
		Add("capabilities", []byte(clientCapabilities)).
		Add("clientInfo", c.server.hub.identity)
	result, err := c.sendHandshake(ctx, "initialize", params)
	return handshakeReply{result: result, err: err}
}

func (c *conn) sendHandshake(ctx context.Context, method string, params rawjson.Object) ([]byte, error) {
	result, err := c.roundTrip(ctx, &call{}, method, fixedParams(params.Bytes()))
	if len(result) > maxHandshakeBytes {
		return nil, fmt.Errorf("its answer to %s: %w", method, wire.TooLong(maxHandshakeBytes))
	}
	return result, err
}

// adopt takes in what the server said of itself, and completes a legacy handshake.
func (c *conn) adopt(reply handshakeReply) error {
	c.modern = reply.modern
	c.capabilities = rawjson.Get(reply.result, "capabilities")
	c.instructions = rawjson.Text(reply.result, "instructions")
	if c.modern {
		c.version = wire.Modern
		c.transport.ready(c.version)
		return nil
	}
	c.version = min(rawjson.Text(reply.result, "protocolVersion"), wire.Legacy)
	if c.version == "" {
		return errors.New("its answer to initialize names no protocol version")
	}
	c.transport.ready(c.version)
	c.notify("notifications/initialized", nil)
	if remote, ok := c.transport.(*streamableTransport); ok {
		// The stream gets a moment to open, so that what the first call causes on it is not lost.
		opening, opened := context.WithTimeout(c.lifetime, exitGrace)
		go remote.listen(opened)
		<-opening.Done()
	}
	return nil
}

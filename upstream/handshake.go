package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
)

// discoverPatience is how long server/discover may go unanswered before initialize is tried beside it: some legacy servers ignore it.
const discoverPatience = time.Second

// maxGreetingBytes bounds the answer to a handshake, whose instructions are kept and given to every client.
const maxGreetingBytes = 1 << 20

// legacyCapabilities are fixed when a legacy connection is made, so they offer all that a caller might.
const legacyCapabilities = `{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{"listChanged":true}}`

// dial connects to the server and shakes hands. version pins the protocol, unless it is "".
func (s *server) dial(ctx context.Context, version string) (*conn, error) {
	c := newConn(s)
	if s.config.Type == "sse" {
		version = min(cmp.Or(version, wire.Legacy), wire.Legacy)
	}
	var err error
	c.link, err = s.hub.openLink(ctx, c)
	if err != nil {
		c.fail(err)
		return nil, err
	}
	s.hub.closing.Go(func() {
		<-c.lifetime.Done()
		c.link.close()
	})
	if err := c.handshake(ctx, version); err != nil {
		if isUndelivered(err) && s.config.Type == "stdio" {
			_ = pause.For(c.lifetime, 4*exitGrace) // its exit will say more than a broken pipe
		}
		crashed := context.Cause(c.lifetime)
		c.fail(err)
		if crashed != nil && version == "" && ctx.Err() == nil {
			return s.dial(ctx, wire.Legacy) // some legacy servers exit at a method that they do not know
		}
		return nil, cmp.Or(crashed, err)
	}
	return c, nil
}

// isHandshake reports whether a request is one that cannot be cancelled.
func isHandshake(method string) bool {
	return method == "initialize" || method == "server/discover"
}

type greeting struct {
	modern bool
	result []byte
	err    error
}

func (c *conn) handshake(ctx context.Context, version string) error {
	if version != "" && !slices.Contains(mcp.SupportedProtocolVersions(), version) {
		return fmt.Errorf("its protocolVersion must be one of %v", mcp.SupportedProtocolVersions())
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	greetings := make(chan greeting, 2)
	pending := 0
	greet := func(modern bool) {
		pending++
		go func() { greetings <- c.greet(ctx, modern, cmp.Or(version, wire.Legacy)) }()
	}
	greet(version == "" || version >= wire.Modern)
	var fallback <-chan time.Time
	if version == "" {
		fallback = time.After(discoverPatience)
	}
	for {
		select {
		case <-fallback:
		case g := <-greetings:
			if pending--; g.err == nil {
				if g.modern && pending > 0 {
					g = lastWord(g, greetings)
				}
				return c.adopt(g)
			}
			if pending == 0 && (fallback == nil || errors.Is(g.err, ErrLoginNeeded) || isUndelivered(g.err)) {
				return g.err
			}
		}
		if fallback != nil {
			fallback = nil
			greet(false)
		}
	}
}

// lastWord waits for the answer to an initialize that followed a slow server/discover: a server that takes it is legacy from then on.
func lastWord(modern greeting, greetings <-chan greeting) greeting {
	select {
	case legacy := <-greetings:
		if legacy.err == nil {
			return legacy
		}
	case <-time.After(listTimeout):
	}
	return modern
}

func (c *conn) greet(ctx context.Context, modern bool, legacyVersion string) greeting {
	method, params := "server/discover", rawjson.Object{}.Add("_meta", c.modernMeta(nil, []byte(legacyCapabilities)).Bytes())
	if !modern {
		method = "initialize"
		params = rawjson.Object{}.AddText("protocolVersion", legacyVersion).Add("capabilities", []byte(legacyCapabilities)).Add("clientInfo", c.server.hub.identity)
	}
	result, err := c.request(ctx, &call{}, method, members(params.Bytes()))
	if len(result) > maxGreetingBytes {
		return greeting{modern: modern, err: fmt.Errorf("its answer to %s: %w", method, wire.TooLong(maxGreetingBytes))}
	}
	offersModern := slices.ContainsFunc(slices.Collect(rawjson.Elements(rawjson.Get(result, "supportedVersions"))), func(v []byte) bool {
		return rawjson.Text(v) == wire.Modern
	})
	if err == nil && modern && !offersModern {
		err = fmt.Errorf("it does not speak protocol %s", wire.Modern)
	}
	return greeting{modern: modern, result: result, err: err}
}

func (c *conn) adopt(g greeting) error {
	c.modern, c.version = g.modern, wire.Modern
	c.capabilities, c.instructions = rawjson.Get(g.result, "capabilities"), rawjson.Text(g.result, "instructions")
	if !c.modern {
		if c.version = rawjson.Text(g.result, "protocolVersion"); c.version == "" {
			return errors.New("its answer to initialize names no protocol version")
		}
		c.version = min(c.version, wire.Legacy)
	}
	c.link.ready(c.version)
	if c.modern {
		return nil
	}
	c.notify("notifications/initialized", nil)
	if remote, ok := c.link.(*streamableLink); ok {
		opening, opened := context.WithTimeout(c.lifetime, exitGrace)
		go remote.listen(sync.OnceFunc(opened))
		<-opening.Done()
	}
	return nil
}

// modernMeta adds to meta what every modern request must say.
func (c *conn) modernMeta(meta rawjson.Object, capabilities []byte) rawjson.Object {
	return meta.AddText(mcp.MetaKeyProtocolVersion, wire.Modern).
		Add(mcp.MetaKeyClientInfo, c.server.hub.identity).
		Add(mcp.MetaKeyClientCapabilities, capabilities)
}

func (c *conn) offers(path ...string) bool {
	value := rawjson.Get(c.capabilities, path...)
	return value != nil && string(value) != "false" && string(value) != "null"
}

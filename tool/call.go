package tool

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/redact"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool/effect"
)

// Call is one use of a tool. Its caller (the MCP server, the command line, the agent) fills in
// the request; the gateway adds the services before it hands the call to a tool.
type Call struct {
	// ID names the call in hooks and the audit log. The gateway makes one if it is empty.
	ID           string
	Tool         string
	Input        json.RawMessage
	Conversation *Conversation
	// Asker reaches the person. It is nil where nobody can be asked.
	Asker Asker
	// Progress receives output while the call runs. It is nil when nobody listens.
	Progress func(message string)
	// Client is the calling MCP client, for relaying an upstream's messages. It is nil for other callers.
	Client Client
	// FromHook marks a call made by a hook, which fires no hooks itself.
	FromHook bool
	// Typed marks a call that the person wrote. It needs no allow rule; deny and ask rules, hooks and the sandbox hold.
	Typed bool
	// Uncapped keeps a long result whole, for a caller that is a program and not a model.
	Uncapped bool
	// At, if set, is the directory that the call is made in, in place of the conversation's.
	At string
	// Defer, if set, takes a question that the caller will put to its person before it lets the work be done.
	Defer func(question string)
	// Deadline, if set, is when the caller stops waiting for an answer.
	Deadline time.Time
	// Console, if set, takes a command's whole output as it comes, and the caller keeps its time.
	Console *Console
	// KeepsDir leaves the conversation's current directory as it is, wherever the call's command ends.
	KeepsDir bool
	// Checked is set by a caller that has already found Input to be well-formed JSON.
	Checked bool

	// Env is the environment for child processes: the settings' variables
	// added, toolgate's secrets removed.
	Env Env
	// Guard judges effects found while running. It is set once the call is allowed.
	Guard Guard
	// Secrets masks output that leaves by another way than the result, and restores what the model writes back. It may be nil.
	Secrets *redact.View
	// Invoker makes further calls as the same caller.
	Invoker Invoker
	// Events raises hook events in the call's conversation.
	Events Events
}

// Console is where a command's output goes, and how it ended.
type Console struct {
	Output io.Writer
	// Ran is set once Status and Dir are. Dir is "" if the command did not say where it ended.
	Ran    bool
	Status int
	Dir    string
}

// Dir is the directory that the call is made in.
func (c *Call) Dir() string {
	if c.At != "" {
		return c.At
	}
	return c.Conversation.Dir()
}

// Path resolves a path from the input against that directory.
func (c *Call) Path(name string) (fspath.Path, error) {
	return c.PathFrom(c.Dir(), name)
}

// PathFrom resolves a path against dir. A path that leaves the account's boundary cannot be opened.
func (c *Call) PathFrom(dir, name string) (fspath.Path, error) {
	return c.Conversation.Account.Boundary.Resolve(dir, c.Env.Get("HOME"), name)
}

// PathToRead is PathFrom for a tool that only reads. It also finds what commands have added to a build cache, such as a dependency's source.
func (c *Call) PathToRead(dir, name string) (fspath.Path, error) {
	path, err := c.PathFrom(dir, name)
	if err != nil {
		return path, err
	}
	for _, layer := range c.Conversation.CacheLayers() {
		if !fspath.Within(layer.Cache, path.Real) {
			continue
		}
		added := layer.Added + strings.TrimPrefix(path.Real, layer.Cache)
		inLayer, _ := fspath.Lstat(added)
		onHost, _ := fspath.Lstat(path.Real)
		if inLayer.Exists && (inLayer.Mode.IsRegular() || inLayer.Mode.IsDir() && !onHost.Exists) {
			found, err := c.PathFrom(dir, added)
			found.Given = path.Given
			return found, err
		}
	}
	return path, nil
}

// Env is a list of NAME=value pairs with unique names. It is shared: copy it before changing it.
type Env []string

// Get returns a variable's value, or "" if it is unset.
func (e Env) Get(name string) string {
	for _, pair := range e {
		if len(pair) > len(name) && pair[len(name)] == '=' && isSameName(pair[:len(name)], name) {
			return pair[len(name)+1:]
		}
	}
	return ""
}

// Invoker is all that the agent, the REPL and hooks know of the gateway.
type Invoker interface {
	// Tools lists what the caller may use.
	Tools(ctx context.Context) []*Tool
	// Call takes a call through the whole pipeline. Only Tool and Input are
	// required; the other request fields default to those of the caller.
	// Refusals and failures come back as results.
	Call(ctx context.Context, call Call) *Result
}

// Guard applies the caller's rules to what a running tool comes across.
// It is safe for concurrent use.
type Guard interface {
	// Check returns nil if the effect may go ahead as part of the allowed call,
	// and otherwise an error for the model that says why not.
	Check(effect.Effect) error
	// Denies reports whether a rule forbids the effect, so that no answer could allow it.
	Denies(effect.Effect) bool
	// Seek is Check that takes the rest of the pipeline: it may wait for a person, who is shown preview, and it is audited.
	Seek(ctx context.Context, e effect.Effect, preview string) error
	// Watches reports whether the call was judged on the footing that a supervisor watches its commands.
	Watches() bool
	// Hides reports whether a walk of an allowed folder must leave out the entry
	// at path, a real path. It makes no system call, so it can run for every file.
	Hides(path string, isDir bool) bool
	// Profile is the sandbox for the call's child processes.
	Profile() *confine.Profile
}

// Events raises hook events that belong to a tool's own work, such as TaskCreated.
type Events interface {
	Raise(ctx context.Context, event Event) Reaction
}

// Event is an occasion on which hooks run.
type Event struct {
	Name string
	// Subject is what a hook's matcher is tested against.
	Subject string
	// Fields is a JSON object with the event's own part of a hook's input.
	Fields json.RawMessage
}

// Reaction is the merged answer of the hooks that ran for an event.
type Reaction struct {
	Blocked bool
	// Stop is set when a hook asked for the whole run to end.
	Stop   bool
	Reason string
	// Context is text for the model.
	Context []string
}

// ErrNoAnswer means that a question reached nobody, or that nobody answered in time.
var ErrNoAnswer = errors.New("nobody answered")

// Asker puts a question to the person. Ask returns ErrNoAnswer unless a person,
// as far as it can tell, accepted or declined.
type Asker interface {
	Ask(ctx context.Context, question Question) (Answer, error)
}

// Question is a message and a small form.
type Question struct {
	Message string
	Fields  []Field
}

// Field is one entry of a form: free text, or a pick among Choices.
type Field struct {
	Name     string
	Title    string
	Choices  []string
	Multiple bool
	Required bool
	// Other, if set, names the field for a person's own words in place of a choice. A terminal asks for the two at once.
	Other string
}

// Answer holds the values given for each field, checked against the question.
type Answer struct {
	Declined bool
	// Note is what the person said as they declined, if anything.
	Note   string
	Values map[string][]string
}

// Client is the MCP client behind a call. Payloads stay bytes in both directions.
type Client interface {
	// Capabilities is the client's declared capabilities object.
	Capabilities() json.RawMessage
	// Params is the whole params object of the client's request.
	Params() json.RawMessage
	// Repeats reports whether the client answers a request by repeating its call, as from protocol 2026-07-28.
	Repeats() bool
	// TakesTask reports whether the client takes a task in place of the result. It is given one at the first Notify of a task's status.
	TakesTask() bool
	// Patience is how long the client can be counted on to keep a call open.
	Patience() time.Duration
	// Session names the client's connection, or is "" where each request stands alone.
	Session() string
	// LogLevel is the least severe level of log message that the client asked for, or "".
	LogLevel() string
	// Request sends requests (elicitation, sampling, roots) and returns each one's result under its key.
	Request(ctx context.Context, requests map[string]ClientRequest) (map[string]json.RawMessage, error)
	// Notify sends a notification that belongs to the call, ahead of its result.
	Notify(ctx context.Context, method string, params json.RawMessage)
}

// ClientRequest is a request from a server to its client.
type ClientRequest struct {
	Method string          `json:"method"`
	Params json.RawMessage `json:"params,omitempty"`
}

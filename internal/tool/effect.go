package tool

// Kind is the sort of thing that an effect does.
type Kind uint8

// The kinds of effect. A call with none is allowed unless a rule names its tool.
const (
	// Unknown is something that could not be analysed. Why says what.
	Unknown Kind = iota
	// Read reads Path.
	Read
	// Write creates, changes or removes Path.
	Write
	// Run starts Command.
	Run
	// Reach connects to the host in Name.
	Reach
	// StartAgent starts a sub-agent of the type in Name.
	StartAgent
	// Use needs a rule for the tool itself: an upstream's tool, a web search, or the skill in Name.
	Use
	// Change alters something that needs no permission, such as a schedule, but which plan mode refuses.
	Change
	// Consent needs a person's yes in every mode, whatever is allowed. Why says to what.
	Consent
	// Unsandbox runs the call's commands outside the sandbox.
	Unsandbox
)

// Effect is one thing that a call would do. Tools declare effects; the policy judges them.
type Effect struct {
	Kind Kind
	Path Path
	// Tree is set when all that lies under Path is touched with no [Guard] to filter it, as by grep -r.
	Tree    bool
	Command *Command
	Name    string
	Why     string
}

// Command is one simple command of a shell script.
type Command struct {
	// Argv holds the words after quote removal.
	Argv []string
}

// Reads returns the effect of reading path.
func Reads(path Path) Effect { return Effect{Kind: Read, Path: path} }

// Writes returns the effect of creating, changing or removing path.
func Writes(path Path) Effect { return Effect{Kind: Write, Path: path} }

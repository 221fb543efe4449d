// Package effect describes what a call would do. Tools declare effects, and the policy judges them.
package effect

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
)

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
	// Reach connects to the host in Name. A service on this machine's loopback is named localhost:PORT.
	Reach
	// StartAgent starts a sub-agent of the type in Name.
	StartAgent
	// Use needs a rule for the tool itself: an upstream's tool, a web search, or the skill in Name.
	Use
	// UseServer takes a resource or a prompt from the upstream server in Name. Only a rule on the whole server restricts it.
	UseServer
	// Change alters something that needs no permission, such as a schedule, but which plan mode refuses.
	Change
	// Consent needs a person's yes in every mode, whatever is allowed. Why says to what.
	Consent
	// Lose changes files in a way that cannot be undone, since what they hold cannot be kept.
	Lose
	// Unsandbox runs the call's commands outside the sandbox.
	Unsandbox
	// Open lets the call's commands change all under Path, which the sandbox would keep read-only.
	Open
	// Fetch reads the repository in Name, Push changes its refs, and Post makes any other change at the forge in Name. Remote says more.
	Fetch
	Push
	Post
)

// Effect is one thing that a call would do. Tools declare effects; the policy judges them.
type Effect struct {
	Kind Kind
	// Path is empty for a file whose name a script works out as it runs. Name then holds what is known of it.
	Path fspath.Path
	// Tree is set when all that lies under Path is touched with no guard to filter it, as by grep -r.
	Tree bool
	// Walk narrows or widens a Tree.
	Walk *Walk
	// How says in what way a shell command touches Path.
	How How
	// Relative is the name as a script has it, if the shell may be in one of several directories. There is an effect for each.
	Relative string `json:",omitempty"`
	// Guarded is what the supervisor knows of a Watched write.
	Guarded Guarded `json:",omitempty"`
	// Command is what a Run starts. On any other effect it is the command that causes it.
	Command *Command
	Remote  *Remote `json:",omitempty"`
	Name    string
	Why     string
}

// How is the way in which a shell command touches a path.
type How uint8

// The ways to touch a path.
const (
	// Directly is a file tool's own work, or a redirect: no rule for a command covers it.
	Directly How = iota
	// AsOperand is an argument that the command reads or writes.
	AsOperand
	// AsRemoval is an argument that the command removes.
	AsRemoval
	// AsListing shows names and sizes, but no content.
	AsListing
	// AsMention is an argument that names a file, given to a program that may do anything with it.
	AsMention
	// AsRepository is the folder in which git looks for a repository, whose settings can name programs to run.
	AsRepository
	// AsCode marks an Unknown that is text which a command runs, such as a Python program. The text is in Name.
	AsCode
	// Watched is an effect that a command which was allowed is about to have.
	Watched
	// Restoring is a write that takes back an earlier one.
	Restoring
	// OwnServer is a Reach that leads to a server in the conversation's sandbox.
	OwnServer
	// AsMemory is a client's reading or writing of the notes that it keeps for the project, outside the workspace.
	AsMemory
)

// Guarded says whether other programs run what a file holds.
type Guarded uint8

// The answers.
const (
	// ByName leaves it to the file's name.
	ByName Guarded = iota
	// NotGuarded is a change that plants nothing, such as the removal of a clone.
	NotGuarded
	Protected
	// GitControl is git's config or one of its hooks. For a config, the effect's Name lists the settings as "name = value".
	GitControl
	// Outside is a path that the sandbox keeps read-only, or somebody else's in /tmp.
	Outside
)

// InPackages reports whether a path is in a folder of installed packages, which bring files of any name with them.
func InPackages(path string) bool {
	return strings.Contains(path, "node_modules/") || strings.Contains(path, "site-packages/")
}

// Quote writes words as a shell would take them.
func Quote(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if word == "" || strings.ContainsAny(word, " \t\n'\"\\$`&|;<>()*?") {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Walk says which entries a recursive command visits.
type Walk struct {
	SkipHidden  bool
	FollowLinks bool
	// Only holds patterns of which the name of a file or of a folder above it must match one.
	Only []string
	// SkipFiles and SkipDirs hold patterns for the names left out.
	SkipFiles, SkipDirs []string
}

// Gap stands for text in a word that is only known when the script runs, and
// Gaps for text that may also split into any number of words.
const (
	Gap  = "\x00"
	Gaps = Gap + Gap
)

// Command is one simple command of a shell script.
type Command struct {
	// Argv holds the words after expansion and quote removal. They can hold a [Gap].
	Argv []string
	// Text is the command as it was written, or "" if Argv says it all.
	Text string
	// Env holds the NAME=value words set for this command alone.
	Env []string
	// Program is the real path of a program that was named by its path.
	Program string
	Role    Role
	// Presumed, unless Opaque, is the role that the command has if no gap in it turns out to be an option.
	Presumed Role
	// RunsInput marks a command that may run what it reads on its input, so that its words do not say what it does.
	RunsInput bool
	// FoldCase marks a PowerShell command, which rules match in any letter case.
	FoldCase  bool
	Redirects []Redirect
	// Via is the command that starts this one, such as sudo or xargs.
	Via *Command `json:"-"`
	// After is the nearest operator to the command's left.
	After *Join `json:"-"`
}

// Role is what a command needs in order to run without asking.
type Role uint8

// The roles of a command.
const (
	// Opaque may do anything, and needs an allow rule.
	Opaque Role = iota
	// Launcher runs other commands in a way that only a rule without wildcards allows.
	Launcher
	// Editing changes only the files that its effects name.
	Editing
	// Harmless does nothing beyond its other effects.
	Harmless
	// Shell is harmless too: it runs a script whose effects are listed, and its allow rule covers them.
	Shell
)

// Redirect is an operator such as > with its target.
type Redirect struct {
	Op     string
	Target string
}

// Join is an operator (|, &&, ||, ; or &) with the commands to its left.
type Join struct {
	Op   string
	Left []*Command
	// Outer is the next operator outwards that the command also follows.
	Outer *Join
}

// Reads returns the effect of reading path.
func Reads(path fspath.Path) Effect { return Effect{Kind: Read, Path: path} }

// Writes returns the effect of creating, changing or removing path.
func Writes(path fspath.Path) Effect { return Effect{Kind: Write, Path: path} }

// Reaches returns the effect of connecting to a host, given in lower case. Only on this machine's loopback does the port count.
func Reaches(host string, port uint16) Effect {
	address, _ := netip.ParseAddr(host)
	if strings.HasSuffix("."+host, ".localhost") || address.Unmap().IsLoopback() || address.IsUnspecified() {
		host = localPrefix + strconv.Itoa(int(port))
	}
	return Effect{Kind: Reach, Name: host}
}

const localPrefix = "localhost:"

// IsLocalService reports whether the name of a Reach is that of a port on this machine's loopback.
func IsLocalService(name string) bool { return strings.HasPrefix(name, localPrefix) }

// RaisesPrivileges reports whether a program of this name cannot do its work in a sandbox, or under a supervisor.
func RaisesPrivileges(program string) bool {
	return slices.Contains([]string{"sudo", "su", "doas", "pkexec"}, program)
}

package native

import (
	"maps"
	"sync"
)

// This file says, for each client, what its tools do in the words of ours.

// action is the sort of thing that a client's tool does.
type action uint8

const (
	runs action = iota
	reads
	// lists shows the names in a folder, and searches their content too.
	lists
	searches
	// writes replaces or removes a file, and edits changes a part.
	writes
	edits
	// patches takes a patch in Codex's format.
	patches
	fetches
)

// meaning is what one of a client's tools does. Each field is a list of keys of its input, apart by spaces, and all that are there are judged.
type meaning struct {
	action action
	// subject holds the command, the paths, the patch or the URLs.
	subject string
	// prose holds a text with more URLs in it.
	prose string
	// socket holds an object with the url of a WebSocket.
	socket string
	// dir holds the folder in which a command runs.
	dir string
	// filter holds a search's pattern for names, and excludes how it can leave some out.
	filter   string
	excludes excluding
	// rules is the tool of ours whose rules bind it, if not the usual one for its action.
	rules string
	// otherwise is what it does when the input has no subject. It may be nil.
	otherwise *meaning
}

type toolTable map[string]*meaning

var claudeTools = sync.OnceValue(func() toolTable {
	return toolTable{
		"Bash":         {action: runs, subject: "command"},
		"Monitor":      {action: runs, subject: "command", otherwise: &meaning{action: fetches, subject: "ws", socket: "ws"}},
		"PowerShell":   {action: runs, subject: "command", rules: "PowerShell"},
		"Read":         {action: reads, subject: "file_path path"},
		"Write":        {action: writes, subject: "file_path path"},
		"Edit":         {action: edits, subject: "file_path path"},
		"MultiEdit":    {action: edits, subject: "file_path"},
		"NotebookEdit": {action: edits, subject: "notebook_path", rules: "NotebookEdit"},
		"LSP":          {action: reads, subject: "filePath"},
		"Glob":         {action: lists, subject: "path"},
		"Grep":         {action: searches, subject: "path", filter: "glob", excludes: furtherGlobs},
		"WebFetch":     {action: fetches, subject: "url"},
	}
})

func codexTools() toolTable {
	return toolTable{
		"Bash":        {action: runs, subject: "command"},
		"apply_patch": {action: patches, subject: "command input"},
		"view_image":  {action: reads, subject: "path"},
	}
}

func cursorTools() toolTable {
	return toolTable{
		"Shell":      {action: runs, subject: "command", dir: "working_directory cwd"},
		"Read":       {action: reads, subject: "file_path path"},
		"Write":      {action: edits, subject: "file_path path"},
		"StrReplace": {action: edits, subject: "file_path path"},
		"ApplyPatch": {action: patches, subject: "patch input command"},
		"WebFetch":   {action: fetches, subject: "url"},
		"Delete":     {action: writes, subject: "file_path path"},
		"Grep":       {action: searches, subject: "file_path path", filter: "glob"},
		"List":       {action: lists, subject: "file_path path"},
	}
}

func geminiTools() toolTable {
	return toolTable{
		"run_shell_command": {action: runs, subject: "command", dir: "dir_path"},
		"read_file":         {action: reads, subject: "file_path"},
		"read_many_files":   {action: searches, filter: "include paths", excludes: excludeList},
		"write_file":        {action: writes, subject: "file_path"},
		"replace":           {action: edits, subject: "file_path"},
		"glob":              {action: lists, subject: "dir_path"},
		"list_directory":    {action: lists, subject: "dir_path"},
		"grep_search":       {action: searches, subject: "dir_path", filter: "include_pattern"},
		"web_fetch":         {action: fetches, subject: "url", prose: "prompt"},
	}
}

func vsCodeTools() toolTable {
	return toolTable{
		"run_in_terminal":              {action: runs, subject: "command"},
		"send_to_terminal":             {action: runs, subject: "command"},
		"read_file":                    {action: reads, subject: "filePath"},
		"view_image":                   {action: reads, subject: "filePath"},
		"create_file":                  {action: writes, subject: "filePath"},
		"create_directory":             {action: writes, subject: "dirPath"},
		"replace_string_in_file":       {action: edits, subject: "filePath"},
		"insert_edit_into_file":        {action: edits, subject: "filePath"},
		"multi_replace_string_in_file": {action: edits, subject: "replacements"},
		"edit_notebook_file":           {action: edits, subject: "filePath", rules: "NotebookEdit"},
		"editFiles":                    {action: edits, subject: "files"},
		"apply_patch":                  {action: patches, subject: "input"},
		"list_dir":                     {action: lists, subject: "path"},
		"file_search":                  {action: lists},
		"grep_search":                  {action: searches, filter: "includePattern"},
		"semantic_search":              {action: searches},
		"fetch_webpage":                {action: fetches, subject: "urls"},
	}
}

// Copilot gives Claude Code's hooks that client's names for its tools.
func copilotTools() toolTable {
	tools := toolTable{
		"bash":        {action: runs, subject: "command"},
		"powershell":  {action: runs, subject: "command", rules: "PowerShell"},
		"view":        {action: reads, subject: "path"},
		"create":      {action: writes, subject: "path"},
		"edit":        {action: edits, subject: "path"},
		"apply_patch": {action: patches, subject: "input patch"},
		"glob":        {action: lists, subject: "path paths"},
		"grep":        {action: searches, subject: "path paths", filter: "glob", excludes: oneGlob},
		"rg":          {action: searches, subject: "path paths", filter: "glob", excludes: oneGlob},
		"web_fetch":   {action: fetches, subject: "url"},
	}
	maps.Copy(tools, claudeTools())
	tools["Grep"], tools["Glob"] = tools["grep"], tools["glob"]
	return tools
}

func opencodeTools() toolTable {
	return toolTable{
		"bash":        {action: runs, subject: "command", dir: "workdir"},
		"read":        {action: reads, subject: "filePath"},
		"lsp":         {action: reads, subject: "filePath"},
		"write":       {action: writes, subject: "filePath"},
		"edit":        {action: edits, subject: "filePath"},
		"multiedit":   {action: edits, subject: "filePath"},
		"apply_patch": {action: patches, subject: "patchText"},
		"patch":       {action: patches, subject: "patchText"},
		"glob":        {action: lists, subject: "path"},
		"list":        {action: lists, subject: "path"},
		"grep":        {action: searches, subject: "path", filter: "include", excludes: oneGlob},
		"webfetch":    {action: fetches, subject: "url"},
	}
}

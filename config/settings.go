// Package config turns settings files, variables and flags into plain structs.
// It decides which layer may say what, and which project entries wait for trust.
package config

import "encoding/json"

// Settings is every layer merged: later scalars win and lists add up.
type Settings struct {
	Permissions     Permissions            `json:"permissions"`
	Env             map[string]string      `json:"env"`
	Hooks           map[string][]HookGroup `json:"hooks"`
	DisableAllHooks bool                   `json:"disableAllHooks"`
	// AllowedHTTPHookURLs, if set, are the only URLs that HTTP hooks may have. * is a wildcard.
	AllowedHTTPHookURLs []string `json:"allowedHttpHookUrls"`
	// HTTPHookAllowedEnvVars, if set, are the only variables that HTTP hooks may send.
	HTTPHookAllowedEnvVars []string `json:"httpHookAllowedEnvVars"`
	// EnabledPlugins is empty once loaded: the plugins' hooks are then among Hooks.
	EnabledPlugins map[string]bool         `json:"enabledPlugins"`
	PluginConfigs  map[string]PluginConfig `json:"pluginConfigs"`
	// AllowedMcpServers, if set, are the only upstream servers that start.
	AllowedMcpServers []ServerPattern `json:"allowedMcpServers"`
	DeniedMcpServers  []ServerPattern `json:"deniedMcpServers"`
	Sandbox           Sandbox         `json:"sandbox"`
	// Tools names the built-ins, or families of them, that exist. Nil means all.
	Tools []string `json:"tools"`
	// Elicitation lets an MCP client's form answer an approval.
	Elicitation bool `json:"elicitation"`
	// ApprovalExpirySeconds is how long an approval waits for a person, and then for its call.
	ApprovalExpirySeconds int `json:"approvalExpirySeconds"`
	// Approvers are ask rules that the caller cannot answer.
	Approvers []Approver `json:"approvers"`
	// MaskSecrets puts placeholders for secrets in the results of built-in tools.
	MaskSecrets bool `json:"maskSecrets"`
	// PassEnv names secrets that child processes inherit all the same: toolgate's own and, in mode contained, any.
	PassEnv                    []string                  `json:"passEnv"`
	BashOutputMaxChars         int                       `json:"bashOutputMaxChars"`
	DisableSkillShellExecution bool                      `json:"disableSkillShellExecution"`
	DisabledMcpjsonServers     []string                  `json:"disabledMcpjsonServers"`
	WebFetch                   WebFetch                  `json:"webFetch"`
	LanguageServers            map[string]LanguageServer `json:"languageServers"`
	Worktree                   Worktree                  `json:"worktree"`
	ToolSearch                 ToolSearch                `json:"toolSearch"`
	Search                     Search                    `json:"search"`
	Audit                      Audit                     `json:"audit"`
	Undo                       Undo                      `json:"undo"`
	// Model is PROVIDER/NAME. Models describes it, and any others that sub-agents and hooks may pick.
	Model         string           `json:"model"`
	Models        map[string]Model `json:"models"`
	Notifications Notifications    `json:"notifications"`
	Team          Team             `json:"team"`

	AllowManagedPermissionRulesOnly bool `json:"allowManagedPermissionRulesOnly"`
	AllowManagedHooksOnly           bool `json:"allowManagedHooksOnly"`
	AllowManagedMcpServersOnly      bool `json:"allowManagedMcpServersOnly"`
}

// Permissions are the rules and the mode.
type Permissions struct {
	Allow []Rule `json:"allow"`
	Ask   []Rule `json:"ask"`
	Deny  []Rule `json:"deny"`
	// AdditionalDirectories are absolute once loaded.
	AdditionalDirectories []string `json:"additionalDirectories"`
	// DefaultMode is a valid mode's name once loaded.
	DefaultMode                          string `json:"defaultMode"`
	DisableBypassPermissionsMode         string `json:"disableBypassPermissionsMode"`
	DisableAutoMode                      string `json:"disableAutoMode"`
	BlockReadsOutsideWorkingDirectories  bool   `json:"blockReadsOutsideWorkingDirectories"`
	BlockWritesOutsideWorkingDirectories bool   `json:"blockWritesOutsideWorkingDirectories"`
	DenyInsteadOfPrompting               bool   `json:"denyInsteadOfPrompting"`
}

// Rule is a permission rule as written, and where it was written.
type Rule struct {
	Text string `json:"text"`
	// Source is the file's path, or the flag or variable.
	Source string `json:"source"`
	// Line is the rule's line in the file, or 0.
	Line int `json:"line"`
	// Base is the folder that a path starting with one slash is relative to. "" means the workspace.
	Base string `json:"base"`
	// Managed marks a rule from an administrator's settings.
	Managed bool `json:"managed"`
}

// HookGroup is a matcher with its handlers.
type HookGroup struct {
	Matcher string `json:"matcher"`
	Hooks   []Hook `json:"hooks"`
	// Source is the file that the group came from.
	Source string `json:"source"`
	// Shared marks a group from one of Claude Code's files, which that client runs too.
	Shared bool `json:"shared"`
	// Managed marks a group from an administrator's settings.
	Managed bool `json:"managed"`
	// Plugin is set for a plugin's group.
	Plugin *Plugin `json:"plugin"`
}

// Hook is one handler.
type Hook struct {
	Type string `json:"type"`
	If   string `json:"if"`
	// Timeout is in seconds.
	Timeout       float64 `json:"timeout"`
	StatusMessage string  `json:"statusMessage"`
	Once          bool    `json:"once"`
	OnFailure     string  `json:"onFailure"`

	Command     string   `json:"command"`
	Args        []string `json:"args"`
	Shell       string   `json:"shell"`
	Async       bool     `json:"async"`
	AsyncRewake bool     `json:"asyncRewake"`

	URL            string            `json:"url"`
	Headers        map[string]string `json:"headers"`
	AllowedEnvVars []string          `json:"allowedEnvVars"`

	Server string          `json:"server"`
	Tool   string          `json:"tool"`
	Input  json.RawMessage `json:"input"`

	Prompt string `json:"prompt"`
	Model  string `json:"model"`
}

// Sandbox confines shell commands and language servers. Its paths are absolute once loaded.
type Sandbox struct {
	Enabled                  bool     `json:"enabled"`
	FailIfUnavailable        bool     `json:"failIfUnavailable"`
	AutoAllowBashIfSandboxed bool     `json:"autoAllowBashIfSandboxed"`
	AllowUnsandboxedCommands bool     `json:"allowUnsandboxedCommands"`
	ExcludedCommands         []string `json:"excludedCommands"`
	Filesystem               struct {
		AllowWrite []string `json:"allowWrite"`
		DenyWrite  []string `json:"denyWrite"`
		AllowRead  []string `json:"allowRead"`
		DenyRead   []string `json:"denyRead"`

		AllowManagedReadPathsOnly bool `json:"allowManagedReadPathsOnly"`
	} `json:"filesystem"`
	Network struct {
		AllowedDomains      []string `json:"allowedDomains"`
		DeniedDomains       []string `json:"deniedDomains"`
		AllowUnixSockets    []string `json:"allowUnixSockets"`
		AllowAllUnixSockets bool     `json:"allowAllUnixSockets"`
		// StrictAllowlist shuts out every other host, even while AllowedDomains is empty.
		StrictAllowlist         bool `json:"strictAllowlist"`
		AllowManagedDomainsOnly bool `json:"allowManagedDomainsOnly"`
	} `json:"network"`
	Credentials Credentials `json:"credentials"`
}

// HasAllowlist reports whether commands may reach only the hosts that are allowed by name.
func (s Sandbox) HasAllowlist() bool {
	return len(s.Network.AllowedDomains) > 0 || s.Network.StrictAllowlist || s.Network.AllowManagedDomainsOnly
}

// Credentials are kept from sandboxed commands. One with the mode "mask" is withheld like one with "deny".
type Credentials struct {
	// Files are also in the sandbox's DenyRead once loaded.
	Files []struct {
		Path string `json:"path"`
		Mode string `json:"mode"`
	} `json:"files"`
	EnvVars []struct {
		Name string `json:"name"`
		Mode string `json:"mode"`
	} `json:"envVars"`
}

// Variables names the variables that are withheld.
func (c Credentials) Variables() (names []string) {
	for _, variable := range c.EnvVars {
		names = append(names, variable.Name)
	}
	return names
}

// WebFetch holds the WebFetch tool's settings.
type WebFetch struct {
	// AllowPrivateHosts lists hosts that may resolve to loopback, private or link-local addresses.
	AllowPrivateHosts []string `json:"allowPrivateHosts"`
}

// LanguageServer is a program that speaks LSP on stdio.
type LanguageServer struct {
	Command string   `json:"command"`
	Args    []string `json:"args"`
	// ExtensionToLanguage maps ".go" to "go".
	ExtensionToLanguage   map[string]string `json:"extensionToLanguage"`
	Env                   map[string]string `json:"env"`
	InitializationOptions json.RawMessage   `json:"initializationOptions"`
}

// Worktree holds the worktree tools' settings.
type Worktree struct {
	// BaseRef is "head" to branch from HEAD instead of the default branch.
	BaseRef string `json:"baseRef"`
}

// ToolSearch decides when upstream definitions are left out of the tool list.
type ToolSearch struct {
	// Mode is "auto", "always" or "never".
	Mode string `json:"mode"`
	// BudgetBytes and BudgetTools are how much of the list upstream definitions may take in auto mode.
	BudgetBytes int `json:"budgetBytes"`
	BudgetTools int `json:"budgetTools"`
}

// Search holds the limits of the index behind Grep and Glob.
type Search struct {
	// IndexMemoryMB caps a workspace's index. 0 switches it off.
	IndexMemoryMB int `json:"indexMemoryMB"`
}

// Undo holds the limits of the store in which edits and commands keep what they replace.
type Undo struct {
	// MaxProjectMB is the most that one project keeps, and so the largest change that can be undone.
	MaxProjectMB int `json:"maxProjectMB"`
	// MaxTotalMB is the most that all projects keep together.
	MaxTotalMB int `json:"maxTotalMB"`
}

// Audit holds the audit log's limits.
type Audit struct {
	// MaxFileMB is the size at which the log rotates, and MaxFiles how many old files are kept.
	MaxFileMB int `json:"maxFileMB"`
	MaxFiles  int `json:"maxFiles"`
}

// Model is what toolgate cannot learn about a model by itself.
type Model struct {
	BaseURL         string `json:"baseURL"`
	ContextTokens   int    `json:"contextTokens"`
	MaxOutputTokens int    `json:"maxOutputTokens"`
	Thinking        bool   `json:"thinking"`
	// API is "responses" or "chat", for an openai model. By default the server decides.
	API string `json:"api"`
	// Effort is how much the model reasons.
	Effort string `json:"effort"`
	// Price is in US dollars for a million tokens.
	Price *struct {
		Input      float64 `json:"input"`
		Output     float64 `json:"output"`
		CacheRead  float64 `json:"cacheRead"`
		CacheWrite float64 `json:"cacheWrite"`
	} `json:"price"`
}

// Notifications says where PushNotification sends, in place of the desktop.
type Notifications struct {
	Webhook string `json:"webhook"`
	// Format is "text", as for ntfy, or "slack". By default the webhook's host decides.
	Format string `json:"format"`
}

// Defaults returns the settings that hold when no layer says otherwise.
func Defaults() Settings {
	return Settings{
		Permissions:           Permissions{DefaultMode: "default"},
		Sandbox:               Sandbox{Enabled: true, AllowUnsandboxedCommands: true},
		Elicitation:           true,
		MaskSecrets:           true,
		ApprovalExpirySeconds: 900,
		ToolSearch:            ToolSearch{Mode: "auto", BudgetBytes: 64 << 10, BudgetTools: 80},
		Search:                Search{IndexMemoryMB: 200},
		Audit:                 Audit{MaxFileMB: 32, MaxFiles: 10},
		Undo:                  Undo{MaxProjectMB: 2048, MaxTotalMB: 8192},
		Team:                  defaultTeam(),
	}
}

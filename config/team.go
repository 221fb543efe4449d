package config

import "time"

// Team holds the settings of `serve --team`.
type Team struct {
	// Workspaces is the folder that holds a folder for each user. By default it is in the state folder.
	Workspaces string `json:"workspaces"`
	// Repositories are cloned into each workspace.
	Repositories []Repository `json:"repositories"`
	// UpstreamsOnly serves no workspace, and none of the tools that need one.
	UpstreamsOnly bool `json:"upstreamsOnly"`
	// PrivateHosts are the HOST or HOST:PORT on private addresses that users' processes may reach.
	PrivateHosts []string `json:"privateHosts"`
	// Groups and Users hold rules that are laid on top of the base.
	Groups map[string]TeamRules `json:"groups"`
	Users  map[string]TeamRules `json:"users"`
	Limits Limits               `json:"limits"`
	OIDC   OIDC                 `json:"oidc"`
	// AuditDays is how long the database keeps a call's record. 0 is for ever.
	AuditDays int `json:"auditDays"`
}

// Repository is a git repository that is served over HTTP.
type Repository struct {
	URL string `json:"url"`
	// Dir is its place in the workspace, which may be ".". By default it is the last part of the URL.
	Dir string `json:"dir"`
}

// TeamRules is what a group or a user adds to the base settings.
type TeamRules struct {
	Allow []string `json:"allow"`
	Ask   []string `json:"ask"`
	Deny  []string `json:"deny"`
}

// Limits hold for each user on each replica. 0 lifts one.
type Limits struct {
	RequestsPerSecond int `json:"requestsPerSecond"`
	ConcurrentCalls   int `json:"concurrentCalls"`
	Processes         int `json:"processes"`
	MemoryMB          int `json:"memoryMB"`
	// OutputMB bounds the saved output that is kept.
	OutputMB int `json:"outputMB"`
}

// OIDC names the provider whose access tokens are accepted.
type OIDC struct {
	Issuer string `json:"issuer"`
	// Audience is what an access token must be for. By default it is the public URL with /mcp.
	Audience string `json:"audience"`
	// ClientID is toolgate's own client there, for the console and for MCP clients that cannot register.
	// Its secret, if it has one, is $TOOLGATE_OIDC_CLIENT_SECRET.
	ClientID string   `json:"clientId"`
	Scopes   []string `json:"scopes"`
	// RedirectURIs are where, besides loopback and Cursor, an MCP client may be sent after logging in through ClientID.
	RedirectURIs []string `json:"redirectURIs"`
	// ClientDocumentHosts are the only HOST or HOST:PORT from which an MCP client's metadata document is fetched. Nil means any public host.
	ClientDocumentHosts []string `json:"clientDocumentHosts"`
	UserClaim           string   `json:"userClaim"`
	GroupsClaim         string   `json:"groupsClaim"`
	// AllowedGroups, if any, are the only ones let in. Members of AdminGroups are admins.
	AllowedGroups []string `json:"allowedGroups"`
	AdminGroups   []string `json:"adminGroups"`
	// LapseHours is how long a user of the provider's keeps access after it last confirmed them. 0 is for ever.
	LapseHours uint16 `json:"lapseHours"`
}

// Lapse is LapseHours as a duration.
func (o OIDC) Lapse() time.Duration { return time.Duration(o.LapseHours) * time.Hour }

func defaultTeam() Team {
	return Team{
		Limits: Limits{RequestsPerSecond: 100, ConcurrentCalls: 16, Processes: 256, MemoryMB: 4096, OutputMB: 1024},
		OIDC:   OIDC{UserClaim: "email", GroupsClaim: "groups", LapseHours: 7 * 24},
	}
}

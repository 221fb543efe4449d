package tool

// Mode is a permission mode.
type Mode string

// The permission modes.
const (
	ModeDefault     Mode = "default"
	ModeAcceptEdits Mode = "acceptEdits"
	ModeContained   Mode = "contained"
	ModePlan        Mode = "plan"
	ModeDontAsk     Mode = "dontAsk"
	ModeAuto        Mode = "auto"
	ModeBypass      Mode = "bypassPermissions"
)

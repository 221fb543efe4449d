// Package presets holds commented settings to start from.
package presets

import "embed"

// Files are the presets, each NAME.jsonc with its purpose on the first line.
//
//go:embed *.jsonc
var Files embed.FS

package tool

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/spool"
)

// Account is who calls: the local user, or one user of a team's server. It is immutable.
type Account struct {
	Name   string
	Groups []string
	// Admin marks a team's administrator. It gives calls no rights.
	Admin bool
	// Boundary is the part of the disk that exists for the account. The local user's is nil: the whole disk.
	Boundary *fspath.Boundary
	// Workspace is the real path of the account's project, or "" while none is known.
	Workspace string
	// Output holds the project's saved output, which is the one part of toolgate's state that tools may read.
	Output spool.Folder
	// HookFiles holds the files that are made for hooks alone, such as transcripts.
	HookFiles spool.Folder
}

// Remote reports whether the account's person is somewhere else than on this machine.
func (a *Account) Remote() bool { return a.Boundary != nil }

// CreateOutput makes a file that Read can open. The last * in pattern becomes a random string.
func (c *Conversation) CreateOutput(pattern string) (*os.File, error) {
	file, err := c.Account.Output.Create(filepath.Join(c.ID, pattern))
	if err != nil {
		return nil, fmt.Errorf("saving output (--state-dir chooses where): %w", err)
	}
	return file, nil
}

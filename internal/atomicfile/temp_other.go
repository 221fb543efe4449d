//go:build !linux

package atomicfile

import (
	"errors"
	"io/fs"
	"os"
)

func (*folder) createUnnamed(fs.FileMode) (*os.File, error) { return nil, errors.ErrUnsupported }

func (*folder) link(*os.File, string) error { return errors.ErrUnsupported }

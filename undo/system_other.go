//go:build !linux

package undo

import "errors"

// hasWriter cannot tell here.
func hasWriter(string) bool { return false }

// exchange is never reached: only a watched command records one.
func exchange(_, _ string) error { return errors.ErrUnsupported }

func isIdle(string) bool { return false }

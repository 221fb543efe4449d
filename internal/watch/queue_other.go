//go:build !linux

package watch

import "errors"

// queue never exists here: no other system can say that all past events have arrived.
type queue struct{}

func isExhausted(error) bool               { return false }
func newQueue([]string, bool) *queue       { return nil }
func (*queue) add(string) (int, error)     { return 0, errors.ErrUnsupported }
func (*queue) addOnce(string) (int, error) { return 0, errors.ErrUnsupported }
func (*queue) remove(int)                  {}
func (*queue) read() ([]event, bool)       { return nil, false }
func (*queue) close()                      {}

// UserLimit is 0: this system has no watches.
func UserLimit() int { return 0 }

// HasSpareInstance is false: this system has no watches.
func HasSpareInstance() bool { return false }

// InUse is 0: this system has no watches.
func InUse() int { return 0 }

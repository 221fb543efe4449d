//go:build unix

package inspect

import "syscall"

const replyFlags = syscall.O_WRONLY | syscall.O_NONBLOCK | syscall.O_NOFOLLOW

func makeFIFO(path string) error { return syscall.Mkfifo(path, 0o600) }

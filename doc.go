// Package toolgate holds the tests of the repository's shape. The program is cmd/toolgate,
// and docs/architecture.md follows a call through it. No package here is a promised API.
package toolgate

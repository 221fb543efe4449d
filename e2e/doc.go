// Package e2e drives the built binary as users and clients do. Its tests run on Linux.
package e2e

//go:build linux

package e2e

// fixtureVariable makes the test binary play an upstream server.
const fixtureVariable = "E2E_FIXTURE"

func runFixture(string) {}

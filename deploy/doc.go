// Package deploy holds the recipes for a team's server, and their tests.
package deploy

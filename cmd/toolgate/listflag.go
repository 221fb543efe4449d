package main

import (
	"strings"

	"github.com/spf13/pflag"
)

// listFlag is a flag that can be repeated. pflag's own builds a CSV writer for each one, at every start.
type listFlag []string

func listOf(values *[]string) pflag.Value { return (*listFlag)(values) }

func (l *listFlag) String() string { return strings.Join(*l, ",") }

func (*listFlag) Type() string { return "string" }

func (l *listFlag) Set(value string) error {
	*l = append(*l, value)
	return nil
}

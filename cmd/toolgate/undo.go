package main

import "github.com/spf13/cobra"

func undoCommand(*options) *cobra.Command { return &cobra.Command{Use: "undo", Hidden: true} }

package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/team"
)

func tokenCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{Use: "token", Short: "Give and take away access to a team's server"}
	cmd.AddCommand(tokenCreateCommand(o), tokenListCommand(o), &cobra.Command{
		Use:   "revoke USER|ID",
		Short: "Revoke one token, or all of a user's access",
		Long:  "Revoke one token by its id, or all of a user's tokens and their OIDC login.\nThe user's files stay; token create lets them in again.",
		Args:  cobra.ExactArgs(1),
		RunE: o.withDirectory(func(ctx context.Context, d *team.Directory, args []string) error {
			return d.Revoke(ctx, args[0])
		}),
	})
	return cmd
}

// withDirectory adapts work to a command. It reads no settings, so access can be revoked while they are broken.
func (o *options) withDirectory(work func(context.Context, *team.Directory, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		places, err := o.places()
		if err != nil {
			return err
		}
		database, _ := o.storage(places)
		defer database.Close()
		return work(cmd.Context(), team.NewDirectory(database), args)
	}
}

func tokenCreateCommand(o *options) *cobra.Command {
	var rights team.Rights
	var admin bool
	var expires string
	cmd := &cobra.Command{
		Use:     "create USER",
		Short:   "Print a new token for a user",
		Long:    "Print a new token for a user. It is shown only now.\n--group and --admin change the user, and so hold for all of their tokens.",
		Example: "  toolgate token create ana --group backend --expires 90d",
		Args:    cobra.ExactArgs(1),
	}
	cmd.RunE = o.withDirectory(func(ctx context.Context, d *team.Directory, args []string) error {
		lifetime, err := parseLifetime(expires)
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("admin") {
			rights.Admin = &admin
		}
		secret, token, err := d.CreateToken(ctx, args[0], rights, lifetime)
		if err == nil {
			fmt.Fprintf(os.Stderr, "toolgate: made the token %s for %s\n", token.ID, token.User)
			fmt.Println(secret)
		}
		return err
	})
	cmd.Flags().StringSliceVar(&rights.Groups, "group", nil, "the user's `groups`, in place of those they had")
	cmd.Flags().BoolVar(&admin, "admin", false, "make the user an admin in the console")
	cmd.Flags().StringVar(&expires, "expires", "never", "how long the token lasts: an `age` such as 12h or 90d")
	return cmd
}

func parseLifetime(text string) (time.Duration, error) {
	if text == "never" {
		return 0, nil
	}
	lifetime, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		var count uint64
		count, err = strconv.ParseUint(days, 10, 16)
		lifetime = time.Duration(count) * 24 * time.Hour
	}
	if err != nil || lifetime <= 0 {
		return 0, fmt.Errorf("--expires %q is not an age such as 12h or 90d, nor never", text)
	}
	return lifetime, nil
}

func tokenListCommand(o *options) *cobra.Command {
	type listed struct {
		team.Token
		Groups []string `json:"groups"`
		Admin  bool     `json:"admin"`
	}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list [USER]",
		Short: "List the tokens that work",
		Args:  cobra.MaximumNArgs(1),
		RunE: o.withDirectory(func(ctx context.Context, d *team.Directory, args []string) error {
			tokens, err := d.Tokens(ctx, strings.Join(args, ""))
			if err != nil {
				return err
			}
			users, err := d.Users(ctx)
			if err != nil {
				return err
			}
			byName := make(map[string]*team.User, len(users))
			for _, user := range users {
				byName[user.Name] = user
			}
			all, rows := []listed{}, newTable("ID", "USER", "GROUPS", "ADMIN", "CREATED", "EXPIRES")
			for _, token := range tokens {
				user := byName[token.User]
				expires := "never"
				if !token.Expires.IsZero() {
					expires = token.Expires.Format(time.DateTime)
				}
				all = append(all, listed{token, user.Groups, user.Admin})
				rows.add(token.ID, user.Name, strings.Join(user.Groups, ","), strconv.FormatBool(user.Admin), token.Created.Format(time.DateOnly), expires)
			}
			if asJSON {
				return printJSON(all)
			}
			printTables(rows)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

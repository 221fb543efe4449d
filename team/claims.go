package team

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// Identity is what the provider says about a person.
type Identity struct {
	Name            string
	Groups          []string
	Admin           bool
	Issued, Expires time.Time
}

// identify reads a token's claims, which must be valid JSON. It gives the name even of someone who is refused.
func (p *Provider) identify(claims []byte) (Identity, error) {
	who := Identity{Name: rawjson.Text(claims, p.settings.UserClaim)}
	if p.settings.UserClaim == "email" {
		// Only ASCII is folded: the Kelvin sign's lower case is another person's k.
		who.Name = strings.Map(func(c rune) rune {
			if 'A' <= c && c <= 'Z' {
				return c - 'A' + 'a'
			}
			return c
		}, who.Name)
		for _, mark := range []string{"email_verified", "xms_edov"} { // the second is Entra ID's
			if said := strings.Trim(string(rawjson.Get(claims, mark)), `"`); strings.EqualFold(said, "false") || said == "0" {
				return who, errors.New("its email address is not verified")
			}
		}
	}
	if !isUserName(who.Name) {
		return who, fmt.Errorf("it has no usable %q claim; team.oidc.userClaim names another", p.settings.UserClaim)
	}
	// To take groups that were left out for none would lift their deny rules.
	if rawjson.Get(claims, "_claim_names", p.settings.GroupsClaim) != nil || p.settings.GroupsClaim == "groups" && rawjson.Get(claims, "hasgroups") != nil {
		return who, errors.New("its user has too many groups to list in it; have the provider send only those assigned to this application")
	}
	if groups := p.groupsIn(claims); json.Unmarshal(groups, &who.Groups) != nil {
		who.Groups = []string{rawjson.Text(groups)}
	}
	who.Groups = slices.DeleteFunc(who.Groups, func(group string) bool { return !isLabel(group) })
	inAny := func(wanted []string) bool {
		return slices.ContainsFunc(who.Groups, func(group string) bool { return slices.Contains(wanted, group) })
	}
	if who.Admin = inAny(p.settings.AdminGroups); !who.Admin && len(p.settings.AllowedGroups) > 0 && !inAny(p.settings.AllowedGroups) {
		return who, errors.New("its user is in none of team.oidc.allowedGroups")
	}
	return who, nil
}

// groupsIn returns the groups' claim or nil. Its name may be a path, or have dots of its own as Auth0's do.
func (p *Provider) groupsIn(claims []byte) []byte {
	if groups := rawjson.Get(claims, p.settings.GroupsClaim); groups != nil {
		return groups
	}
	return rawjson.Get(claims, strings.Split(p.settings.GroupsClaim, ".")...)
}

// withMore adds to claims those that they lack, if the others are about the same subject.
func withMore(claims, others []byte) []byte {
	if rawjson.Text(others, "sub") != rawjson.Text(claims, "sub") {
		return claims
	}
	var known []string
	for name := range rawjson.Members(claims) {
		known = append(known, string(name))
	}
	return rawjson.Object{}.AddAll(claims).AddAll(others, known...).Bytes()
}

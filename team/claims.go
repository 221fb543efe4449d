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
	Name string
	Rights
	// Refused is set for someone who is in none of the allowed groups.
	Refused bool
	// Issued and Expires are the token's. Lapses is when its word about the person runs out, or zero for never.
	Issued, Expires, Lapses time.Time

	// groupsMissing is set for an access token with no claim for groups at all.
	groupsMissing bool
}

// identify reads a token's claims, which must be valid JSON. The name is set even when there is an error.
func (p *Provider) identify(claims []byte) (Identity, error) {
	who := Identity{Name: rawjson.Text(claims, p.settings.UserClaim)}
	if p.settings.UserClaim == "email" {
		who.Name = lowerASCII(who.Name)
		if isUnverified(claims) {
			return who, errors.New("its email address is not verified")
		}
	}
	if !isUserName(who.Name) {
		return who, fmt.Errorf("it has no usable %q claim; team.oidc.userClaim names another", p.settings.UserClaim)
	}
	if p.omitsGroups(claims) {
		return who, errors.New("its user has too many groups to list in it; have the provider send only those assigned to this application")
	}
	groups := p.groupsIn(claims)
	if json.Unmarshal(groups, &who.Groups) != nil {
		who.Groups = []string{rawjson.Text(groups)} // a single group may be a plain string
	}
	who.Groups = slices.DeleteFunc(who.Groups, func(group string) bool { return !isLabel(group) })
	who.Admin = who.isInAny(p.settings.AdminGroups)
	allowed := who.Admin || len(p.settings.AllowedGroups) == 0 || who.isInAny(p.settings.AllowedGroups)
	who.Refused = !allowed
	return who, nil
}

func (who Identity) isInAny(groups []string) bool {
	return slices.ContainsFunc(who.Groups, func(group string) bool { return slices.Contains(groups, group) })
}

// isUnverified reports whether the claims say that the email address is not verified.
func isUnverified(claims []byte) bool {
	for _, name := range []string{"email_verified", "xms_edov"} { // the second is Entra ID's
		value := strings.Trim(string(rawjson.Get(claims, name)), `"`)
		if strings.EqualFold(value, "false") || value == "0" {
			return true
		}
	}
	return false
}

// omitsGroups reports whether the provider left out groups that the user has. Their deny rules could then not apply.
func (p *Provider) omitsGroups(claims []byte) bool {
	distributed := rawjson.Get(claims, "_claim_names", p.settings.GroupsClaim) != nil
	entraOverage := p.settings.GroupsClaim == "groups" && rawjson.Get(claims, "hasgroups") != nil
	return distributed || entraOverage
}

// groupsIn returns the groups' claim or nil. Its name may be a path, or have dots of its own as Auth0's do.
func (p *Provider) groupsIn(claims []byte) []byte {
	if groups := rawjson.Get(claims, p.settings.GroupsClaim); groups != nil {
		return groups
	}
	return rawjson.Get(claims, strings.Split(p.settings.GroupsClaim, ".")...)
}

// mergeClaims adds to claims those that they lack, if the others are about the same subject.
func mergeClaims(claims, others []byte) []byte {
	if rawjson.Text(others, "sub") != rawjson.Text(claims, "sub") {
		return claims
	}
	var known []string
	for name := range rawjson.Members(claims) {
		known = append(known, string(name))
	}
	return rawjson.Object{}.AddAll(claims).AddAll(others, known...).Bytes()
}

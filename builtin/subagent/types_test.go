package subagent

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/tool"
)

func TestListsNameAServersTools(t *testing.T) {
	remove := &tool.Tool{Spec: tool.Spec{Name: "db__drop_table"}, Upstream: &tool.Upstream{Server: "db", Name: "drop_table"}}
	for entry, named := range map[string]bool{
		"mcp__db": true, "mcp__db__*": true, "mcp__*": true, "mcp__db__drop_*": true, "mcp__db__drop_table": true,
		"mcp__db__get_*": false, "mcp__d": false, "Read": false,
	} {
		if (Type{Only: []string{entry}}).Allows(remove) != named || (Type{Except: []string{entry}}).Allows(remove) == named {
			t.Errorf("that %s names the tool should be %v", entry, named)
		}
	}
}

func TestManyTypesAreAllNamedInLittleRoom(t *testing.T) {
	var types []Type
	for i := range 450 {
		types = append(types, Type{Name: fmt.Sprintf("specialist-%d", i), Description: strings.Repeat("word ", 300)})
	}
	if listing := Describe(types); len(listing) > 2*listingBytes || !strings.Contains(listing, "specialist-449: word") {
		t.Errorf("the listing has %d bytes, and ends %q", len(listing), listing[len(listing)-80:])
	}
}

package team

import (
	"strings"
	"testing"

	"github.com/toolgate/toolgate/config"
)

func TestEachRepositoryGetsAnEmptyFolder(t *testing.T) {
	const shop, bank = "https://git.example.com/shop/api.git", "https://git.example.com/bank/api"
	if _, err := Repositories([]config.Repository{{URL: shop}, {URL: bank}}); err == nil || !strings.Contains(err.Error(), "another dir") {
		t.Errorf("two of one name: %v", err)
	}
	got, err := Repositories([]config.Repository{{URL: shop}, {URL: bank, Dir: "./"}})
	if err != nil || got[0].Dir != "." || got[1].Dir != "api" {
		t.Errorf("the workspace itself must come first: %v, %v", got, err)
	}
}

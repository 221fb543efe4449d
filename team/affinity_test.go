package team

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/toolgate/toolgate/config"
)

func TestARenewedLoginKeepsItsReplica(t *testing.T) {
	affinity := &Affinity{Provider: &Provider{settings: config.OIDC{UserClaim: "email", GroupsClaim: "groups"}}}
	key := func(claims string) string {
		w, req := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/affinity", nil)
		req.Header.Set("Authorization", "Bearer e30."+base64.RawURLEncoding.EncodeToString([]byte(claims))+".x")
		affinity.ServeHTTP(w, req)
		return w.Header().Get("Toolgate-Affinity")
	}
	first := key(`{"email":"ana@example.com","iat":1}`)
	if first == "" || first != key(`{"email":"Ana@example.com","iat":2}`) || first == key(`{"email":"bob@example.com","iat":1}`) {
		t.Error("the key does not follow the user")
	}
	if got := key(`{"email":`); got != "" {
		t.Errorf("a broken token has the key %q", got)
	}
}

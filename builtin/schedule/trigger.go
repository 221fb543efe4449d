package schedule

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

// WebhookRoute is where [Scheduler.ServeHTTP] belongs.
const WebhookRoute = "POST /triggers/{id}"

const maxBodyBytes = 64 << 10

type triggerInput struct {
	Action string `json:"action" enum:"list,get,create,update,delete,run,list_runs,get_run_log"`
	ID     string `json:"trigger_id,omitempty"`
	Run    string `json:"session_id,omitempty" desc:"The run, for get_run_log"`
	Body   struct {
		Name   string `json:"name,omitempty"`
		Prompt string `json:"prompt,omitempty"`
	} `json:"body,omitempty" desc:"For create and update"`
}

func (s *Scheduler) triggerTool() *tool.Tool {
	spec := tool.Spec{
		Name: "RemoteTrigger", LeadOnly: true, StoresPrompt: true,
		Description: "Manage prompts that an agent runs when a webhook of `toolgate serve --http` is called. Each has its own secret, shown once. " +
			"The request's body reaches the agent as data. Nobody is there to approve its calls.",
	}
	return tool.New(spec, func(_ context.Context, call *tool.Call, in triggerInput) (*tool.Plan, error) {
		if in.Action == "run" && call.Conversation.OneShot {
			return nil, errors.New("the run would end with this call; use the trigger's webhook")
		}
		plan := changing(func(ctx context.Context) (*tool.Result, error) {
			text, err := s.manage(ctx, call, in)
			return tool.Text(text), err
		})
		if slices.Contains([]string{"list", "list_runs", "get", "get_run_log"}, in.Action) {
			plan.Effects = nil
		}
		return plan, nil
	})
}

func (s *Scheduler) manage(ctx context.Context, call *tool.Call, in triggerInput) (string, error) {
	p := call.Conversation.Account
	switch in.Action {
	case "create":
		secret := rand.Text()
		j := job{id: newID(), name: termtext.Line(in.Body.Name, 100), storedPrompt: storedPrompt{Prompt: in.Body.Prompt}, secretHash: rawjson.Digest(secret)}
		return fmt.Sprintf("Created %s. To run it, POST to /triggers/%[1]s on `toolgate serve --http` with this header, which is not shown again:\n"+
			"Authorization: Bearer %s", j.id, secret), s.add(ctx, call, j)
	case "list_runs":
		return s.describeRuns(ctx, p, in.ID, "")
	case "get_run_log":
		if in.Run == "" {
			return "", errors.New("give the run's id as session_id; list_runs names them")
		}
		return s.describeRuns(ctx, p, "", in.Run)
	}
	triggers, err := s.jobsOf(ctx, p, false)
	if err != nil || in.Action == "list" {
		return list(triggers, func(j job) string { return j.id + " " + j.name + ": " + termtext.Line(j.Prompt, 300) }, "There are no triggers."), err
	}
	at := slices.IndexFunc(triggers, func(j job) bool { return j.id == in.ID })
	if at < 0 {
		return "", fmt.Errorf("you have no trigger %.80q here; the action list names them", in.ID)
	}
	j := triggers[at]
	switch in.Action {
	case "update":
		stored, err := s.encodePrompt(ctx, call, cmp.Or(in.Body.Prompt, j.Prompt))
		if err != nil {
			return "", err
		}
		_, err = s.change(ctx, "UPDATE jobs SET name = $2, work = $3 WHERE id = $1", j.id, cmp.Or(termtext.Line(in.Body.Name, 100), j.name), stored)
		return "Updated " + j.id + ".", err
	case "delete":
		_, err := s.remove(ctx, p, j.id, false)
		return "Deleted " + j.id + ".", err
	case "run":
		rights, err := s.Rights(ctx, call)
		if err != nil {
			return "", err
		}
		id, err := s.trigger(ctx, j, Work{Account: p, Rights: []json.RawMessage{rights}})
		return "Started " + id + "; get_run_log reads it.", err
	default:
		return fmt.Sprintf("%s %s, at POST /triggers/%[1]s:\n%[3]s", j.id, j.name, j.Prompt), nil
	}
}

func (s *Scheduler) trigger(ctx context.Context, j job, work Work) (run string, err error) {
	if !s.reserve(j, maxRunning) {
		return "", errBusy
	}
	return s.start(ctx, j, work)
}

// ServeHTTP starts a trigger's run for whoever holds its secret. The answer tells nothing of the run but its id.
func (s *Scheduler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	found, err := s.findJobs(r.Context(), "id = $1 AND cron = ''", r.PathValue("id"))
	if err != nil {
		s.failRequest(w, err)
		return
	}
	secret := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	var account *tool.Account
	if len(found) == 1 && subtle.ConstantTimeCompare([]byte(rawjson.Digest(secret)), []byte(found[0].secretHash)) == 1 {
		account = s.Account(found[0].account, found[0].workspace)
	}
	if account == nil {
		http.Error(w, "this server has no such trigger, or the secret is wrong", http.StatusUnauthorized)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		http.Error(w, fmt.Sprintf("the body must be at most %d bytes", maxBodyBytes), http.StatusRequestEntityTooLarge)
		return
	}
	switch run, err := s.trigger(r.Context(), found[0], Work{Account: account, Data: string(body)}); {
	case errors.Is(err, errBusy):
		w.Header().Set("Retry-After", "60")
		http.Error(w, err.Error(), http.StatusTooManyRequests)
	case err != nil:
		s.failRequest(w, err)
	default:
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusAccepted)
		_, _ = w.Write(rawjson.Object{}.AddText("run_id", run).Bytes())
	}
}

func (s *Scheduler) failRequest(w http.ResponseWriter, err error) {
	s.Log.Error("a trigger did not start", "error", err)
	http.Error(w, "the run did not start; the server's log says why", http.StatusInternalServerError)
}

package schedule

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/netresearch/go-cron"

	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// nextTime returns the first time after now that an expression names.
func nextTime(expression string, now time.Time) (time.Time, error) {
	schedule, err := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.DowOrDom).Parse(expression)
	if err != nil {
		return time.Time{}, fmt.Errorf("cron must be five fields (minute, hour, day of month, month, day of week): %w", err)
	}
	next := schedule.Next(now)
	if next.IsZero() {
		return next, errors.New("that cron expression names no time in the coming years")
	}
	return next, nil
}

// changing is the plan of a call that needs no permission, but has no place in plan mode.
func changing(run func(context.Context) (*tool.Result, error)) *tool.Plan {
	return &tool.Plan{Effects: []effect.Effect{{Kind: effect.Change}}, Run: run}
}

type createInput struct {
	Cron      string `json:"cron" desc:"Five fields, in local time"`
	Prompt    string `json:"prompt" desc:"All it needs: it does not see this conversation"`
	Recurring *bool  `json:"recurring,omitempty" desc:"Default true; false runs once"`
	Durable   bool   `json:"durable,omitempty" desc:"Outlive this conversation and restarts"`
}

type cronResponse struct {
	ID        string `json:"id"`
	Cron      string `json:"cron,omitempty"`
	Recurring bool   `json:"recurring"`
	Durable   bool   `json:"durable"`
	NextAt    int64  `json:"nextFireAt,omitempty"`
}

func (s *Scheduler) cronCreateTool() *tool.Tool {
	spec := tool.Spec{
		Name: "CronCreate", Aliases: []string{"ScheduleCron"}, LeadOnly: true, StoresPrompt: true,
		Description: "Have an agent run a prompt on a schedule, while toolgate is running in this workspace. " +
			"Nobody is there to approve its calls, so it can do only what the rules allow. CronList shows the runs.",
	}
	return tool.New(spec, func(_ context.Context, call *tool.Call, in createInput) (*tool.Plan, error) {
		next, err := nextTime(in.Cron, time.Now())
		if err != nil {
			return nil, err
		}
		if call.Conversation.OneShot && !in.Durable {
			return nil, errors.New("the job would end with this call; set durable")
		}
		return changing(func(ctx context.Context) (*tool.Result, error) {
			account := call.Conversation.Account
			j := job{id: newID(), storedPrompt: storedPrompt{Prompt: in.Prompt}, cron: in.Cron, recurring: in.Recurring == nil || *in.Recurring, nextAt: next.UnixMilli()}
			if !in.Durable {
				j.holder = s.holder
			}
			if err := s.add(ctx, call, j); err != nil {
				return nil, err
			}
			if !in.Durable {
				// If this fails, the job still ends with the process.
				call.Conversation.OnEnd(func() { _, _ = s.remove(context.Background(), account, j.id, true) })
			}
			result := tool.Text("Scheduled " + j.describe())
			result.Response = tool.Respond(func() cronResponse { return cronResponse{j.id, j.cron, j.recurring, in.Durable, j.nextAt} })
			return result, nil
		}), nil
	})
}

func (j job) describe() string {
	how := "once"
	if j.recurring {
		how = "recurring"
	}
	if j.holder == "" {
		how += ", durable"
	} else {
		how += ", until its conversation ends"
	}
	return fmt.Sprintf("%s (%s; %s), next at %s: %s", j.id, j.cron, how, showTime(time.UnixMilli(j.nextAt)), termtext.Line(j.Prompt, 300))
}

type listInput struct {
	Run string `json:"run_id,omitempty" desc:"Show this run's log instead"`
}

func (s *Scheduler) cronListTool() *tool.Tool {
	spec := tool.Spec{Name: "CronList", ReadOnly: true, Description: "List your scheduled jobs in this workspace and the latest runs, or read one run."}
	return tool.New(spec, func(_ context.Context, call *tool.Call, in listInput) (*tool.Plan, error) {
		return &tool.Plan{Run: func(ctx context.Context) (*tool.Result, error) {
			runs, err := s.describeRuns(ctx, call.Conversation.Account, "", in.Run)
			if err != nil || in.Run != "" {
				return tool.Text(runs), err
			}
			jobs, err := s.jobsOf(ctx, call.Conversation.Account, true)
			return tool.Text(list(jobs, job.describe, "No jobs are scheduled.") + "\n\nRuns:\n" + runs), err
		}}, nil
	})
}

func list(jobs []job, describe func(job) string, none string) string {
	if len(jobs) == 0 {
		return none
	}
	lines := make([]string, len(jobs))
	for i, j := range jobs {
		lines[i] = describe(j)
	}
	return strings.Join(lines, "\n")
}

type deleteInput struct {
	ID string `json:"id"`
}

func (s *Scheduler) cronDeleteTool() *tool.Tool {
	spec := tool.Spec{Name: "CronDelete", LeadOnly: true, Destructive: true, Description: "Delete a scheduled job. A run that has begun goes on."}
	return tool.New(spec, func(_ context.Context, call *tool.Call, in deleteInput) (*tool.Plan, error) {
		return changing(func(ctx context.Context) (*tool.Result, error) {
			removed, err := s.remove(ctx, call.Conversation.Account, in.ID, true)
			if err == nil && !removed {
				err = fmt.Errorf("you have no job %.80q here; CronList names them", in.ID)
			}
			result := tool.Textf("Deleted %s.", in.ID)
			result.Response = tool.Respond(func() deleteInput { return in })
			return result, err
		}), nil
	})
}

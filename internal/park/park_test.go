package park

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// paused returns a job that waits for an answer and ends with it. If it is cancelled, that is counted.
func paused(ctx context.Context, cancelled *atomic.Int32) *Job[string, string] {
	job := Start(ctx, func(ctx context.Context, pause Pause[string, string]) string {
		answer, err := pause(ctx, "question")
		if err != nil {
			cancelled.Add(1)
		}
		return answer
	})
	job.Next(ctx)
	return job
}

func TestAJobOutlivesItsRequestAndIsTakenOnceByItsOwner(t *testing.T) {
	var lot Lot[string, string]
	request, end := context.WithCancel(t.Context())
	lot.Put("ana", "key", paused(request, new(atomic.Int32)))
	end()
	stranger, job := lot.Take("bob", "key"), lot.Take("ana", "key")
	if stranger != nil || job == nil || lot.Take("ana", "key") != nil {
		t.Fatal("the job was not given to its owner alone, once")
	}
	job.Answer("answer")
	if got, done := job.Next(t.Context()); got != "answer" || !done {
		t.Errorf("got %q, %v", got, done)
	}
}

func TestJobsPastTheLimitsAreCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lot Lot[string, string]
		var cancelled atomic.Int32
		for i := range MaxPerOwner + 1 {
			lot.Put("ana", strconv.Itoa(i), paused(t.Context(), &cancelled))
		}
		synctest.Wait()
		if cancelled.Load() != 1 || lot.Take("ana", "0") != nil {
			t.Errorf("%d jobs were cancelled, want the oldest alone", cancelled.Load())
		}
		time.Sleep(Expiry)
		synctest.Wait()
		if cancelled.Load() != MaxPerOwner+1 || lot.Holds("ana") {
			t.Errorf("%d jobs were cancelled, want all", cancelled.Load())
		}
	})
}

package agent

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/agent/model"
)

// Meter counts what a session's requests cost, those of its sub-agents and judges included.
type Meter struct {
	// BudgetUSD, if set, refuses any request made after that much is spent.
	BudgetUSD float64

	mu      sync.Mutex // guards charges
	charges []Charge
}

// Charge is the cost of one request, or the sum of several.
type Charge struct {
	Model    string
	Requests int
	Usage    model.Usage
	USD      float64
	// Unpriced is set if USD leaves out a model whose price is not known.
	Unpriced bool
	Took     time.Duration
}

// Sum adds up charges.
func Sum(charges []Charge) (sum Charge) {
	for _, c := range charges {
		sum.Model = c.Model
		sum.Requests += c.Requests
		sum.Usage = sum.Usage.Plus(c.Usage)
		sum.USD += c.USD
		sum.Unpriced = sum.Unpriced || c.Unpriced
		sum.Took += c.Took
	}
	return sum
}

// Charges lists the requests so far, oldest first.
func (m *Meter) Charges() []Charge {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clip(m.charges)
}

// Wrap returns a model whose requests the meter counts.
func (m *Meter) Wrap(inner model.Model) model.Model { return metered{inner, m} }

type metered struct {
	model.Model
	meter *Meter
}

func (m metered) Complete(ctx context.Context, request model.Request, progress func(string)) (*model.Reply, error) {
	info := m.Info()
	if budget := m.meter.BudgetUSD; budget > 0 {
		if info.Price == nil {
			return nil, fmt.Errorf(`a budget needs the price of %s: set {"models": {%q: {"price": {"input": USD, "output": USD}}}}, for a million tokens`, info, info)
		}
		if spent := Sum(m.meter.Charges()).USD; spent >= budget {
			return nil, fmt.Errorf("%w ($%.4f spent of $%g)", ErrBudget, spent, budget)
		}
	}
	started := time.Now()
	reply, err := m.Model.Complete(ctx, request, progress)
	if err != nil {
		return nil, err
	}
	if reply.Usage.Total() == 0 { // some servers count nothing, and a budget must still hold
		reply.Usage = model.Usage{Input: int64(estimateRequest(request)), Output: int64(estimate(reply.Content))}
	}
	charge := Charge{Model: info.Name, Requests: 1, Usage: reply.Usage, Unpriced: info.Price == nil, Took: time.Since(started)}
	if info.Price != nil {
		charge.USD = info.Price.Cost(reply.Usage)
	}
	m.meter.mu.Lock()
	defer m.meter.mu.Unlock()
	m.meter.charges = append(m.meter.charges, charge)
	return reply, nil
}

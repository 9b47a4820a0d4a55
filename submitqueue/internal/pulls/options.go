package pulls

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
)

// Options are what the words after /land ask for. Each is zero if it was not named.
type Options struct {
	Strategy entity.Strategy
	Priority *int32
	Hotfix   bool
}

// ErrOptions says that an active request cannot be given the options of a later order.
var ErrOptions = errors.New("the options cannot be applied")

const optionsHelp = "/land may be followed by rebase, squash or merge, by priority and a number, and by hotfix, as in: /land squash priority 5"

// readOptions reads the words of an order. They may also be written as the flags of sq land.
// Its error is meant for the user.
func readOptions(order forge.Order) (o Options, _ error) {
	if order.Cancel && order.Words != "" {
		return o, fmt.Errorf("%.64q is not understood; write /cancel alone on the comment's first line", order.Words)
	}
	words := strings.Fields(strings.NewReplacer("=", " ", ":", " ", ",", " ").Replace(order.Words))
	for i := 0; i < len(words); i++ {
		word := strings.TrimPrefix(words[i], "--")
		strategy, notStrategy := entity.ParseStrategy(word)
		switch {
		case word == "hotfix":
			o.Hotfix = true
		case word == "strategy" && i+1 < len(words):
		case notStrategy == nil && o.Strategy != "" && o.Strategy != strategy:
			return o, fmt.Errorf("it names both %s and %s; name one strategy", o.Strategy, strategy)
		case notStrategy == nil:
			o.Strategy = strategy
		case word == "priority" && o.Priority == nil && i+1 < len(words):
			i++
			number, err := strconv.ParseInt(words[i], 10, 32)
			if err != nil {
				return o, fmt.Errorf("%.64q is not a priority; write a whole number, as in: /land priority 5", words[i])
			}
			o.Priority = new(int32(number))
		default:
			return o, fmt.Errorf("%.64q is not understood; %s", words[i], optionsHelp)
		}
	}
	return o, nil
}

// checkOptions reads the words of an order by a user who may write, and checks that the user may
// ask for what they say. Its error is meant for the user.
func (q queueHandler) checkOptions(order forge.Order) (Options, error) {
	o, err := readOptions(order)
	if order.Try && (err != nil || o.Hotfix || o.Priority != nil) {
		return o, fmt.Errorf("%.64q is not understood; /try may be followed only by rebase, squash or merge", order.Words)
	}
	if goesFirst := o.Hotfix || o.Priority != nil && *o.Priority > 0; err != nil || !goesFirst {
		return o, err
	}
	_, login, _ := strings.Cut(order.By, ":")
	listed := slices.ContainsFunc(q.cfg.Hotfixers, func(hotfixer string) bool { return strings.EqualFold(hotfixer, login) })
	if !listed && (len(q.cfg.Hotfixers) > 0 || q.forge.IsBot(order.By)) {
		return o, fmt.Errorf("%s is not one of the queue's hotfixers, and so may not order a hotfix or a raised priority", order.By)
	}
	return o, nil
}

package replay

import (
	"context"
	"errors"
	"strings"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/rows"
)

// Filter has the server apply the row filter to the images that cannot be read again by key: a row's old values, and
// any row of a table with no key. So no key from outside the filter is sent as a delete.
func (t *Table) Filter(ctx context.Context, c *rows.Change) error {
	return t.eachInDoubt(c, func(image *binlog.Image, verdict *filter.Verdict) error {
		question, err := c.Decoder.Question(image)
		if err != nil || question == "" {
			return err
		}
		known := &t.dispatcher.verdicts
		if _, isKnown := known.answers[question]; !isKnown {
			if err := t.askServer(ctx, t.questionsFrom(c, question)); err != nil {
				return err
			}
		}
		*verdict = known.answers[question]
		return nil
	})
}

// eachInDoubt visits the images of a change on which the server has to be asked.
func (t *Table) eachInDoubt(c *rows.Change, visit func(*binlog.Image, *filter.Verdict) error) error {
	if c.Was != filter.AskServer && (c.Is != filter.AskServer || len(t.work.Shape.Key) > 0) {
		return nil
	}
	if c.Was == filter.AskServer {
		if err := visit(c.Before, &c.Was); err != nil {
			return err
		}
	}
	if c.Is == filter.AskServer {
		return visit(c.After, &c.Is)
	}
	return nil
}

// verdicts keeps the server's answers. A question holds only literals, so its answer stays true.
type verdicts struct {
	answers map[string]filter.Verdict
	bytes   int
}

var errEnoughQuestions = errors.New("no more fit in one query")

// questionsFrom adds to a question those that the rest of the change and of its event will ask.
func (t *Table) questionsFrom(c *rows.Change, first string) []string {
	const mostQuestions, mostBytes = 500, 256 << 10
	questions, isListed, bytes := []string{first}, map[string]bool{first: true}, len(first)
	list := func(c *rows.Change) error {
		return t.eachInDoubt(c, func(image *binlog.Image, _ *filter.Verdict) error {
			question, err := c.Decoder.Question(image)
			if _, isKnown := t.dispatcher.verdicts.answers[question]; err != nil || question == "" || isKnown || isListed[question] {
				return err
			}
			if bytes += len(question); len(questions) == mostQuestions || bytes > mostBytes {
				return errEnoughQuestions
			}
			questions, isListed[question] = append(questions, question), true
			return nil
		})
	}
	// A row that gives an error meets it again in its turn.
	if rest := *c.Event; list(c) == nil {
		_ = new(rows.ChangeReader).Each(&rest, c.Decoder, list)
	}
	return questions
}

func (t *Table) askServer(ctx context.Context, questions []string) error {
	const mostBytes = 4 << 20
	answer, err := t.base.Rows().Query(ctx, "SELECT "+strings.Join(questions, ", "))
	if err != nil {
		return t.work.Shape.Discreet(err)
	}
	known := &t.dispatcher.verdicts
	if known.answers == nil || known.bytes > mostBytes {
		*known = verdicts{answers: map[string]filter.Verdict{}}
	}
	for i, question := range questions {
		known.bytes += bytesPerEntry + len(question)
		if known.answers[question] = filter.Out; answer[0].Int(i) == 1 {
			known.answers[question] = filter.In
		}
	}
	return nil
}

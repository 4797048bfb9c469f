package bookmarks

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tap-mysql/internal/position"
	"tap-mysql/internal/spec"
)

// traits are the words from which situation builds a bookmark and the facts around it.
var traits = map[string]func(*Bookmark, *Facts){
	"usable":    standing(Usable),
	"purged":    standing(Purged),
	"unrelated": standing(Unrelated),
	"behind":    standing(Behind),

	"key":       func(b *Bookmark, _ *Facts) { b.Key = Key{Column: "id", Value: []byte("7"), Known: true} },
	"time-key":  func(b *Bookmark, f *Facts) { b.Key, f.TimeKey = Key{Column: "at", Known: true}, true },
	"lost-key":  func(b *Bookmark, f *Facts) { b.Key, f.TimeKey = Key{Column: "at", Lost: "the key changed"}, true },
	"copying":   func(b *Bookmark, f *Facts) { b.Copy, f.CopyResumable = &Copy{}, true },
	"no-cursor": func(b *Bookmark, _ *Facts) { b.Copy = &Copy{} },
	"mark":      func(b *Bookmark, _ *Facts) { b.Mark = &Mark{} },
	"bridging":  func(b *Bookmark, _ *Facts) { b.Bridging = true },
	"resync":    func(b *Bookmark, _ *Facts) { b.Resync = true },
	"stale":     func(b *Bookmark, _ *Facts) { b.Recopy = "a column changed" },
	"after-gap": func(b *Bookmark, _ *Facts) { b.Gaps = 1 },
	"peer":      func(b *Bookmark, _ *Facts) { b.Peer = &Peer{} },

	"edited-position": func(b *Bookmark, _ *Facts) { b.Edits.Position = true },
	"edited-key":      func(b *Bookmark, _ *Facts) { b.Edits.KeyValue = true },

	"gap=recopy":      func(_ *Bookmark, f *Facts) { f.OnLogGap = spec.Recopy },
	"gap=fail":        func(_ *Bookmark, f *Facts) { f.OnLogGap = spec.Fail },
	"too-large":       func(_ *Bookmark, f *Facts) { f.TooLarge = true },
	"no-initial-copy": func(_ *Bookmark, f *Facts) { f.InitialCopy = false },
}

func standing(s Standing) func(*Bookmark, *Facts) {
	return func(b *Bookmark, f *Facts) {
		b.Position.Offset, f.Standing, f.Why = position.Offset{File: "binlog.000001", Pos: 4}, s, "the log's verdict"
	}
}

func situation(from, to spec.Method, words []string) (*Bookmark, Facts) {
	b := &Bookmark{SyncedMethod: from, Method: to, Delivered: Delivered{Known: from != ""}}
	f := Facts{InitialCopy: true, OnLogGap: spec.Bridge, Retention: "the_retention"}
	for _, word := range words {
		if word != "" {
			traits[word](b, &f)
		}
	}
	return b, f
}

func inWords(p Plan) string {
	words := [...]string{"refuse", "copy", "finish", "query", "read", "bridge", "start-at-end"}[p.Action]
	for _, flag := range []struct {
		set  bool
		word string
	}{{p.FollowsLog, " log"}, {p.Gap, " gap"}, {p.Interim, " interim"}, {p.BadEdit, " edit"}} {
		if flag.set {
			words += flag.word
		}
	}
	return words
}

const (
	none  spec.Method = ""
	full              = spec.FullTable
	keyed             = spec.Incremental
	logs              = spec.LogBased
)

func TestEveryTransition(t *testing.T) {
	for _, c := range []struct {
		from, to             spec.Method
		traits, plan, reason string
	}{
		{none, full, "", "copy", "on every run"},
		{none, keyed, "", "copy", "not been synced"},
		{none, logs, "", "copy log", "not been synced"},
		{none, logs, "no-initial-copy", "start-at-end log", "initial_copy"},
		{none, keyed, "no-initial-copy", "copy", "not been synced"},

		{full, full, "usable key", "copy", "on every run"},
		{keyed, full, "usable key mark", "copy", "on every run"},
		{logs, full, "behind key too-large gap=fail", "copy", "on every run"},

		{full, keyed, "usable key", "query", "was FULL_TABLE"},
		{keyed, keyed, "key mark", "query", "going on"},
		{logs, keyed, "usable key", "query", "was LOG_BASED"},
		{logs, keyed, "purged key gap=fail", "query", "was LOG_BASED"},
		{keyed, keyed, "unrelated key mark", "query", "going on"},
		{logs, keyed, "usable", "copy", "lacks a value of the replication key"},
		{keyed, keyed, "usable lost-key", "copy", "the key changed"},

		{full, logs, "usable", "read log", "was FULL_TABLE"},
		{full, logs, "time-key", "copy log", "lacks a log position"},
		{full, logs, "purged time-key", "bridge log gap", "gap"},
		{keyed, logs, "usable key mark", "read log", "was INCREMENTAL"},
		{keyed, logs, "key mark", "bridge log", "no position"},
		{keyed, logs, "purged key mark gap=fail", "bridge log", "verdict"},
		{keyed, logs, "unrelated key mark", "bridge log", "verdict"},
		{keyed, logs, "lost-key mark", "copy log", "lacks a log position"},
		{logs, logs, "usable", "read log", "going on"},
		{logs, logs, "usable peer", "read log", "another tap"},

		// Log gaps.
		{logs, logs, "time-key", "bridge log gap", "no position"},
		{logs, logs, "purged time-key too-large", "bridge log gap", "verdict"},
		{logs, logs, "unrelated time-key", "bridge log gap", "verdict"},
		{logs, logs, "purged key", "copy log gap", "time-valued"},
		{logs, logs, "purged lost-key no-initial-copy", "copy log gap", "time-valued"},
		{logs, logs, "purged key too-large", "refuse", "max_auto_recopy_rows"},
		{logs, logs, "purged time-key gap=recopy", "copy log gap", "on_log_gap is recopy"},
		{logs, logs, "purged time-key gap=fail", "refuse", "on_log_gap is fail"},
		{logs, logs, "purged time-key after-gap", "refuse", "the_retention"},
		{logs, logs, "time-key after-gap edited-position", "bridge log gap", "no position"},
		{logs, logs, "usable after-gap", "read log", "going on"},

		// A server that is behind.
		{logs, logs, "behind time-key", "copy log", "has lost"},
		{keyed, logs, "behind time-key mark", "copy log", "has lost"},
		{keyed, keyed, "behind time-key mark", "copy", "has lost"},
		{logs, logs, "behind time-key gap=fail", "refuse", "state resync"},
		{logs, logs, "behind time-key too-large", "refuse", "max_auto_recopy_rows"},

		// Unfinished work.
		{logs, logs, "usable copying", "finish log", "unfinished"},
		{keyed, logs, "usable key copying", "finish log", "unfinished"},
		{logs, full, "usable copying", "finish log", "unfinished"},
		{full, full, "copying", "finish", "unfinished"},
		{logs, keyed, "usable key copying", "finish interim", "unfinished"},
		{logs, keyed, "usable copying", "copy", "lacks a value"},
		{logs, logs, "purged time-key copying", "finish interim", "unfinished"},
		{logs, logs, "purged key copying", "copy log gap", "time-valued"},
		{logs, logs, "usable no-cursor", "copy log", "cannot go on"},
		{full, full, "behind copying", "copy", "cannot go on"},
		{logs, logs, "usable key bridging mark", "read log", "unfinished"},
		{logs, keyed, "usable key mark", "read log interim", "unfinished"},
		{logs, full, "usable key bridging", "read log interim", "unfinished"},
		{logs, keyed, "purged key bridging mark", "query", "was LOG_BASED"},
		{logs, logs, "usable lost-key bridging", "copy log", "the key changed"},

		// Edits.
		{logs, logs, "behind resync too-large gap=fail after-gap", "copy log", "resync"},
		{keyed, keyed, "usable key stale", "copy", "a column changed"},
		{logs, logs, "usable edited-position", "read log", "position was edited"},
		{logs, logs, "purged time-key edited-position", "bridge log gap", "verdict"},
		{logs, logs, "unrelated time-key edited-position", "refuse edit", "verdict"},
		{logs, logs, "behind time-key edited-position", "refuse edit", "verdict"},
		{keyed, keyed, "usable key mark edited-position", "refuse edit", "INCREMENTAL"},
		{keyed, keyed, "key mark edited-position", "query", "going on"},
		{keyed, keyed, "key edited-key", "query", "was edited"},
		{keyed, keyed, "edited-key", "copy", "set to null"},
		{logs, logs, "usable key edited-key", "read log", "was edited"},
		{logs, logs, "usable key edited-key copying", "finish log interim", "unfinished"},
	} {
		plan := Decide(situation(c.from, c.to, strings.Fields(c.traits)))
		if inWords(plan) != c.plan || !strings.Contains(plan.Reason, c.reason) {
			t.Errorf("%q to %s with %s: %s (%s), want %s (%s)", c.from, c.to, c.traits, inWords(plan), plan.Reason, c.plan, c.reason)
		}
	}
}

// eachChoice calls visit with every way to take one word from each list.
func eachChoice(lists [][]string, chosen []string, visit func([]string)) {
	if len(lists) == 0 {
		visit(chosen)
		return
	}
	for _, word := range lists[0] {
		eachChoice(lists[1:], append(chosen, word), visit)
	}
}

func TestEveryPlanKeepsTheRules(t *testing.T) {
	choices := [][]string{
		{"", "usable", "purged", "unrelated", "behind"},
		{"", "key", "time-key", "lost-key"},
		{"", "copying", "no-cursor"},
		{"", "mark"}, {"", "bridging"}, {"", "resync", "stale"}, {"", "after-gap"},
		{"", "edited-position"}, {"", "edited-key"},
		{"", "gap=recopy", "gap=fail"}, {"", "too-large"}, {"", "no-initial-copy"},
	}
	for _, from := range []spec.Method{none, full, keyed, logs} {
		for _, to := range []spec.Method{full, keyed, logs} {
			eachChoice(choices, nil, func(words []string) {
				b, f := situation(from, to, words)
				plan := Decide(b, f)
				if rule := brokenRule(b, f, plan); rule != "" {
					t.Fatalf("%q to %s with %v gives %s, but %s", from, to, words, fmt.Sprint(inWords(plan), " (", plan.Reason, ")"), rule)
				}
			})
		}
	}
}

func brokenRule(b *Bookmark, f Facts, p Plan) string {
	is := func(actions ...Action) bool { return slices.Contains(actions, p.Action) }
	asked := b.Resync || b.Recopy != ""
	typed := b.Edits.Position && !b.Position.IsZero()
	settled := b.Copy == nil && !b.Bridging && !asked && !typed
	for _, rule := range []struct {
		when, then bool
		text       string
	}{
		{true, p.Reason != "", "every plan has a reason"},
		{is(Refuse), strings.Contains(p.Reason, "; "), "a refusal names a remedy"},
		{is(Refuse), !p.FollowsLog && !p.Gap && !p.Interim, "a refusal does nothing"},
		{asked, is(StartCopy), "a copy that was asked for is made"},
		{f.Standing == Behind, is(StartCopy, Refuse), "a server that is behind is never built on"},
		{is(ReadLog) || is(FinishCopy) && p.FollowsLog, f.Standing == Usable, "only a usable position is read from"},
		{is(QueryKey, StartBridge), b.Key.Known, "only a known key is queried from"},
		{is(FinishCopy), b.Copy != nil && f.CopyResumable, "only a good cursor is resumed"},
		{b.Copy != nil, is(FinishCopy, StartCopy, Refuse), "an unfinished copy comes first"},
		{b.Bridging && is(ReadLog, FinishCopy) && b.Method != full, b.Key.Known, "a bridge that is owed keeps its key"},
		{b.Bridging && is(StartAtEnd), b.SyncedMethod != logs, "a bridge that is owed is not skipped"},
		{is(StartAtEnd), !f.InitialCopy && f.Standing == Absent && b.SyncedMethod != logs, "a gap is never jumped"},
		{is(QueryKey), b.Method == keyed && !p.FollowsLog, "only INCREMENTAL queries without the log"},
		{b.Method == logs && !is(Refuse), p.FollowsLog || p.Interim, "LOG_BASED ends up reading the log"},
		{b.Method == full, is(StartCopy, FinishCopy) || p.Interim, "FULL_TABLE ends up copying"},
		{p.Gap, f.Standing != Usable && f.OnLogGap != spec.Fail, "on_log_gap=fail answers no gap"},
		{p.Gap && f.Standing != Absent, b.Gaps == 0, "a second gap in a row fails"},
		{p.Gap && is(StartBridge), f.TimeKey && f.OnLogGap == spec.Bridge, "a gap is bridged only by time, and only if allowed"},
		{p.Gap && is(StartCopy), !f.TooLarge, "a large table is not recopied for a gap"},
		{typed && (f.Standing == Unrelated || f.Standing == Behind) && !asked && b.Method != full, p.BadEdit, "a typed position that the log never held is refused"},
		{settled && b.Method == logs && f.Standing == Usable, is(ReadLog), "a usable position costs no reload"},
		{settled && b.Method == keyed && b.Key.Known && f.Standing != Behind, is(QueryKey, ReadLog), "a known key costs no reload"},
	} {
		if rule.when && !rule.then {
			return rule.text
		}
	}
	return ""
}

func TestLatestEditChoosesTheMethod(t *testing.T) {
	for _, c := range []struct {
		state, lastAsked, asked, want spec.Method
		reason                        string
	}{
		{none, none, logs, logs, ""},
		{logs, logs, logs, logs, ""},
		{keyed, logs, logs, keyed, "the state's"},
		{keyed, none, logs, keyed, "the state's"},
		{logs, logs, keyed, keyed, "the catalog or config now"},
		{keyed, logs, full, full, "the catalog or config now"},
		{keyed, logs, keyed, keyed, ""},
	} {
		b := Bookmark{Method: c.state, CatalogMethod: c.lastAsked}
		reason := b.ChooseMethod(c.asked)
		if b.Method != c.want || b.CatalogMethod != c.asked || !strings.HasPrefix(reason, c.reason) || (reason == "") != (c.reason == "") {
			t.Errorf("%+v gave %s (%s)", c, b.Method, reason)
		}
	}
}

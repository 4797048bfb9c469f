package tap

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tap-mysql/internal/singer"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/streams"
)

// mergedStreams lists the members of each merged stream, for a reviewer to sign off.
func (c *checkup) mergedStreams(tables map[table.Name]*table.Table, outlooks map[string]streams.Outlook) {
	members := map[string][]spec.Stream{}
	for _, s := range c.job.Streams {
		members[s.Member.Stream] = append(members[s.Member.Stream], s)
	}
	unmerged := members[""]
	delete(members, "")
	for i, name := range slices.Sorted(maps.Keys(members)) {
		c.section("Merged stream " + name)
		c.members(members[name], tables, outlooks)
		if i == 0 && members[name][0].Member.SourceName != "" && len(unmerged) > 0 {
			c.warn("%s is not merged, so source_name does not mark its rows; if a job on another server sends a stream of that name too, "+
				"give it merge_into (%s in all)", unmerged[0].Name, counted(len(unmerged), "such stream"))
		}
	}
}

func (c *checkup) members(members []spec.Stream, tables map[table.Name]*table.Table, outlooks map[string]streams.Outlook) {
	summary := counted(len(members), "member")
	if name := members[0].Member.SourceName; name != "" {
		summary += fmt.Sprintf("; %s is %q", singer.SourceName, name)
	}
	c.note("%s", summary)
	var all []string
	for _, s := range members {
		if outlook := outlooks[s.Name]; outlook.Problem == nil {
			all = append(all, without(outlook.Columns, all)...)
		}
	}
	for _, s := range members {
		outlook := outlooks[s.Name]
		switch lacking := without(all, outlook.Columns); {
		case outlook.Problem != nil:
			c.line("member", fmt.Sprintf("%s, which would fail", s.Table))
		case tables[s.Table] == nil:
			c.line("member", fmt.Sprintf("%s, which is gone", s.Table))
		case len(lacking) > 0:
			c.line("member", fmt.Sprintf("%s, which lacks %s", s.Table, strings.Join(lacking, ", ")))
		default:
			c.line("member", s.Table.String())
		}
	}
	if run := &c.job.Run; !run.Target.TakesHints || !run.ActivateVersion {
		c.note("the target cannot retire the rows of one member, so after TRUNCATE, each FULL_TABLE copy, or a run from no state, " +
			"`tap-mysql verify --repair` removes those that are gone; target-pg needs none of that")
	}
}

func without(names, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(unwanted, name) })
}

package lake

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/store"
	"tap-mysql/internal/typed"
)

// memberFolder has a file for each member of a merged stream, whichever job wrote it. Its name holds the ids of the member and
// of its last layout, so that one listing tells of thousands. Its content is for people.
const memberFolder = "_members"

// members gives the ids of each member's last layout. After a crash there may be two.
type members map[string][]string

func marksOf(member spec.Member) []byte {
	return fmt.Appendf(nil, "{%s}\n", rows.MarksJSON(member)[1:])
}

func idOfMember(member spec.Member) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(marksOf(member)))
}

func readMembers(ctx context.Context, s *store.Store, folder string) (members, error) {
	objects, err := s.List(ctx, path.Join(folder, memberFolder))
	if err != nil {
		return nil, err
	}
	found := members{}
	for _, object := range objects {
		if member, layout, ok := strings.Cut(strings.TrimSuffix(path.Base(object.Name), ".json"), "-"); ok {
			found[member] = append(found[member], layout)
		}
	}
	return found, nil
}

func (l *Lake) noteMember(t *table, member spec.Member, layoutID string) error {
	id := idOfMember(member)
	nameOf := func(layoutID string) string { return path.Join(t.folder, memberFolder, id+"-"+layoutID+".json") }
	if !slices.Contains(t.members[id], layoutID) {
		if err := l.put(nameOf(layoutID), marksOf(member)); err != nil {
			return err
		}
	}
	for _, earlier := range t.members[id] {
		if earlier == layoutID {
			continue
		}
		if err := l.lock.guard(l.ctx, func(ctx context.Context) error { return l.store.Remove(ctx, nameOf(earlier)) }); err != nil {
			return err
		}
	}
	t.members[id] = []string{layoutID}
	return nil
}

// layoutsOfMembers gives each layout that is some member's last, in an order that depends on nothing else.
func (t *table) layoutsOfMembers() (layouts []*typed.Layout) {
	isUsed := map[string]bool{}
	for _, ids := range t.members {
		for _, id := range ids {
			if t.layouts[id] != nil {
				isUsed[id] = true
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(isUsed)) {
		layouts = append(layouts, t.layouts[id])
	}
	return layouts
}

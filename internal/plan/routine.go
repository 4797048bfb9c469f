package plan

import "tap-mysql/bookmarks"

// isRoutine reports whether the work only goes on as the last run left off. It follows takeUp.
func (p *planner) isRoutine() bool {
	w, before := p.work, &p.request.Bookmark
	isAsLeft := before.Delivered.Known && before.Edits == bookmarks.Edits{} && before.SyncedMethod == w.Bookmark.Method &&
		before.Method == w.Bookmark.Method && !p.request.IsRepeat
	switch w.Plan.Action {
	case bookmarks.ReadLog:
		return isAsLeft && before.Mark == nil && !w.Bookmark.Bridging && w.Saved.At.Server == before.Position.Server
	case bookmarks.QueryKey:
		return isAsLeft
	}
	return false
}

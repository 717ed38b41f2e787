//! Adds and closes notes. They are redacted going in, and again going out, since rules can change.

use anyhow::{Context, ensure};
use confab_archive::Note;
use confab_proto::{NoteKind, rpc};

use crate::{Service, audience::Audience, text::one_line};

const MAX_NOTE_CHARS: usize = 500;

pub fn add(
    service: &Service,
    audience: &Audience,
    kind: NoteKind,
    text: &str,
) -> anyhow::Result<rpc::Note> {
    let length = text.trim().chars().count();
    ensure!(
        length <= MAX_NOTE_CHARS,
        "a note is one line of at most {MAX_NOTE_CHARS} characters, and this has {length}; \
         shorten it, or split it into several"
    );
    let line = one_line(&audience.redactor.text(text), usize::MAX);
    ensure!(!line.is_empty(), "the note is empty; give it some text");
    let note = service.archive.add_note(&audience.project, kind, &line, &audience.origin())?;
    Ok(message(audience, &note))
}

/// Resolves or deletes all of the notes, or none.
pub fn close(
    service: &Service,
    audience: &Audience,
    ids: &[i64],
    delete: bool,
) -> anyhow::Result<Vec<rpc::Note>> {
    let now = confab_proto::now();
    let find = |id: &i64| {
        let note = service.archive.note(&audience.project, *id)?;
        let mut note =
            note.filter(|note| audience.may_read_note(service, note)).with_context(|| {
                format!("this repository has no note {id}; list its notes for their ids")
            })?;
        note.resolved_at = note.resolved_at.or((!delete).then_some(now));
        Ok(message(audience, &note))
    };
    let notes = ids.iter().map(find).collect::<anyhow::Result<_>>()?;
    match delete {
        true => service.archive.delete_notes(ids)?,
        false => service.archive.resolve_notes(ids, now)?,
    }
    Ok(notes)
}

pub fn message(audience: &Audience, note: &Note) -> rpc::Note {
    rpc::Note {
        id: note.id,
        kind: note.kind.name().into(),
        text: one_line(&audience.redactor.text(&note.text), usize::MAX),
        created_at: note.created_at,
        resolved_at: note.resolved_at,
        agent: note.origin.author.as_ref().map(|(agent, _)| agent.name().into()),
    }
}

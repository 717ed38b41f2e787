//! Reads a source file from front to back, as it was when it was opened.

use std::{
    fs::{File, Metadata},
    io::{self, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    path::Path,
};

use confab_archive::{BlockDigest, Hash};
use rustix::fs::{Mode, OFlags};
use xxhash_rust::xxh3::Xxh3Default;

/// This many of the bytes last read are checked again after the next read.
const ANCHOR_BYTES: usize = 256;

/// The file was rewritten in place between two reads, whose bytes must not be joined.
#[derive(Debug, thiserror::Error)]
#[error("it was rewritten while it was being read")]
pub struct Rewritten;

pub struct Reader {
    input: Input,
    position: u64,
    end: u64,
    /// The bytes just before `position`.
    anchor: Vec<u8>,
    pub metadata: Metadata,
}

enum Input {
    Plain(File),
    Zstd(Box<zstd::Decoder<'static, BufReader<File>>>),
}

impl Reader {
    pub fn open(path: &Path, zstd: bool, limit: Option<u64>) -> io::Result<Self> {
        // Without blocking, in case a FIFO has taken the file's place.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let (input, size) = match zstd {
            true => (Input::Zstd(Box::new(zstd::Decoder::new(file)?)), u64::MAX),
            false => (Input::Plain(file), metadata.len()),
        };
        let end = limit.map_or(size, |limit| limit.min(size));
        Ok(Self { input, position: 0, end, anchor: Vec::new(), metadata })
    }

    /// How many bytes there are, where that is known without reading them.
    pub fn size(&self) -> Option<u64> {
        matches!(self.input, Input::Plain(_)).then_some(self.end)
    }

    pub fn skip_to(&mut self, offset: u64) -> io::Result<()> {
        match &mut self.input {
            _ if offset == self.position => {}
            Input::Plain(file) => {
                self.position = file.seek(SeekFrom::Start(offset))?;
                self.anchor.clear();
            }
            Input::Zstd(_) => {
                let gap = offset.saturating_sub(self.position);
                io::copy(&mut self.take(gap), &mut io::sink())?;
            }
        }
        Ok(())
    }

    /// Whether the file still has these blocks' bytes. They come in order.
    pub fn holds(&mut self, blocks: &[BlockDigest]) -> io::Result<bool> {
        let mut buffer = vec![0; 64 << 10];
        for block in blocks {
            self.skip_to(block.start_byte)?;
            let (mut hasher, mut rest) = (Xxh3Default::new(), self.take(block.bytes));
            while let count @ 1.. = rest.read(&mut buffer)? {
                hasher.update(&buffer[..count]);
            }
            if rest.limit() > 0 || Hash::from(hasher.digest()) != block.hash {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Adds up to `bytes` to `buffer`, and returns whether that reached the end.
    pub fn fill(&mut self, buffer: &mut Vec<u8>, bytes: usize) -> io::Result<bool> {
        buffer.reserve(self.left().min(bytes));
        let count = self.take(bytes as u64).read_to_end(buffer)?;
        Ok(count < bytes || self.left() == 0)
    }

    fn left(&self) -> usize {
        usize::try_from(self.end.saturating_sub(self.position)).unwrap_or(usize::MAX)
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = buffer.len().min(self.left());
        let count = match &mut self.input {
            _ if wanted == 0 => 0,
            Input::Plain(file) => {
                let count = file.read(&mut buffer[..wanted])?;
                let again = &mut [0; ANCHOR_BYTES][..self.anchor.len()];
                let found = file.read_at(again, self.position - self.anchor.len() as u64)?;
                if again[..found] != self.anchor {
                    return Err(io::Error::other(Rewritten));
                }
                self.anchor.extend_from_slice(&buffer[count.saturating_sub(ANCHOR_BYTES)..count]);
                self.anchor.drain(..self.anchor.len().saturating_sub(ANCHOR_BYTES));
                count
            }
            Input::Zstd(decoder) => decoder.read(&mut buffer[..wanted])?,
        };
        self.position += count as u64;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_from_before_and_after_a_rewrite_are_never_joined() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "old old old\n").unwrap();
        let (mut reader, mut bytes) = (Reader::open(file.path(), false, None).unwrap(), Vec::new());
        reader.fill(&mut bytes, 4).unwrap();
        std::fs::write(&file, "new new new\n").unwrap();
        assert!(reader.fill(&mut bytes, 8).unwrap_err().downcast::<Rewritten>().is_ok());
    }
}

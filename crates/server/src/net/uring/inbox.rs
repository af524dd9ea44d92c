//! The buffers that the kernel receives into. They belong to the thread, so a silent connection ties up none.

use std::io;
use std::ptr::NonNull;

use io_uring::Submitter;
use io_uring::types::BufRingEntry;

pub(super) const GROUP: u16 = 0;
const BUFFERS: u16 = 512;

/// A little over a page, so that the buffers' first lines do not all compete for one set of the cache.
const BUFFER_BYTES: usize = 4096 + 64;

/// The kernel wants the list to begin on a page, and pages are up to 64 KiB.
#[repr(C, align(65536))]
struct Memory {
    list: [BufRingEntry; BUFFERS as usize],
    buffers: [[u8; BUFFER_BYTES]; BUFFERS as usize],
}

/// It is never freed by being dropped, since the kernel may still be writing to it: see [`free`](Self::free).
pub(super) struct Inbox {
    memory: NonNull<Memory>,
    tail: u16,
}

impl Inbox {
    const LAYOUT: std::alloc::Layout = std::alloc::Layout::new::<Memory>();

    pub fn register(submitter: &Submitter) -> io::Result<Self> {
        // SAFETY: the layout's size is not zero. Only the list is cleared, so that unused buffers take no memory.
        let memory = unsafe {
            let memory = NonNull::new(std::alloc::alloc(Self::LAYOUT).cast::<Memory>());
            let memory = memory.ok_or(io::ErrorKind::OutOfMemory)?;
            (&raw mut (*memory.as_ptr()).list).write_bytes(0, 1);
            memory
        };
        let mut inbox = Self { memory, tail: 0 };
        // SAFETY: the list has that many entries, and stays allocated until it has been unregistered.
        let registered =
            unsafe { submitter.register_buf_ring_with_flags(inbox.list() as u64, BUFFERS, GROUP, 0) };
        if let Err(error) = registered {
            // SAFETY: it was allocated with this layout, and the kernel has not taken it.
            unsafe { std::alloc::dealloc(memory.as_ptr().cast(), Self::LAYOUT) };
            return Err(error);
        }
        (0..BUFFERS).for_each(|id| inbox.offer(id));
        Ok(inbox)
    }

    fn list(&self) -> *mut BufRingEntry {
        self.memory.as_ptr().cast()
    }

    fn buffer(&self, id: u16) -> *mut u8 {
        assert!(id < BUFFERS);
        // SAFETY: it is a place inside the allocation, and no reference is made.
        unsafe { (&raw mut (*self.memory.as_ptr()).buffers[usize::from(id)]).cast() }
    }

    #[inline]
    fn offer(&mut self, id: u16) {
        // SAFETY: there are as many entries as buffers, so the one at the tail is free while we hold a buffer. The
        // kernel reads the list only inside this thread's calls to it.
        unsafe {
            let entry = &mut *self.list().add(usize::from(self.tail % BUFFERS));
            entry.set_addr(self.buffer(id) as u64);
            entry.set_len(BUFFER_BYTES as u32);
            entry.set_bid(id);
            self.tail = self.tail.wrapping_add(1);
            BufRingEntry::publish_tail(self.list(), self.tail);
        }
    }

    /// Shows a buffer to `read`, and gives it back to the kernel.
    ///
    /// # Safety
    /// A completion has just said that `len` bytes were received into buffer `id`.
    #[inline]
    pub unsafe fn consume(&mut self, id: u16, len: usize, read: impl FnOnce(&[u8])) {
        // SAFETY: the kernel has written those bytes, and leaves the buffer alone until it is offered again.
        read(unsafe { std::slice::from_raw_parts(self.buffer(id), len.min(BUFFER_BYTES)) });
        self.offer(id);
    }

    /// # Safety
    /// No receive is under way, and the inbox is not used again.
    pub unsafe fn free(&mut self, submitter: &Submitter) {
        if submitter.unregister_buf_ring(GROUP).is_ok() {
            // SAFETY: it was allocated with this layout, and the kernel has let go of it.
            unsafe { std::alloc::dealloc(self.memory.as_ptr().cast(), Self::LAYOUT) };
        }
    }
}

//! A headless context on Windows. WGL makes contexts only for a window, so all of them use one hidden window.

use std::ffi::{CStr, c_char, c_void};
use std::sync::{Mutex, mpsc};

use libloading::Library;

use super::{Headless, HeadlessOptions, Profile, current_on_another_thread};
use crate::sys::gl::platform::wgl::CreateContext;
use crate::sys::gl::platform::{address, functions};
use crate::types::{Error, Result, error, lock, report};

/// An `HWND`, `HDC`, `HGLRC` or `HMODULE`.
type Handle = usize;

functions! {
    struct Win32 {
        GetModuleHandleExA(u32, *const c_void, *mut Handle) -> i32;
        RegisterClassA(*const WindowClass) -> u16;
        CreateWindowExA(u32, *const c_char, *const c_char, u32, i32, i32, i32, i32, Handle, Handle, Handle, usize) -> Handle;
        DefWindowProcA(Handle, u32, usize, isize) -> isize;
        DestroyWindow(Handle) -> i32;
        GetMessageA(*mut Message, Handle, u32, u32) -> i32;
        DispatchMessageA(*const Message) -> isize;
        GetDC(Handle) -> Handle;
        ChoosePixelFormat(Handle, *const PixelFormat) -> i32;
        SetPixelFormat(Handle, i32, *const PixelFormat) -> i32;
        wglCreateContext(Handle) -> Handle;
        wglDeleteContext(Handle) -> i32;
        wglGetCurrentContext() -> Handle;
        wglGetCurrentDC() -> Handle;
        wglGetProcAddress(*const c_char) -> Option<CreateContext>;
        wglMakeCurrent(Handle, Handle) -> i32;
    }
}

/// Room for an `MSG`, which is only passed on.
type Message = [u64; 8];

/// `WNDCLASSA`.
#[repr(C)]
struct WindowClass {
    style: u32,
    procedure: unsafe extern "system" fn(Handle, u32, usize, isize) -> isize,
    extra_bytes: [i32; 2],
    module: Handle,
    icon_cursor_brush_and_menu: [Handle; 4],
    name: *const c_char,
}

/// `PIXELFORMATDESCRIPTOR`.
#[repr(C)]
struct PixelFormat {
    size: u16,
    version: u16,
    flags: u32,
    pixel_type: u8,
    colour_bits: u8,
    rest: [u8; 30],
}

/// The hidden window. It lasts as long as the process.
struct Window {
    win32: Win32,
    device_context: Handle,
}

impl Window {
    fn get() -> Result<&'static Self> {
        static WINDOW: Mutex<Option<&'static Window>> = Mutex::new(None);
        let mut window = lock(&WINDOW);
        if let Some(window) = *window {
            return Ok(window);
        }
        // A window dies with the thread that made it, and that thread must answer its messages. So it gets its own.
        let (sender, receiver) = mpsc::channel();
        let serve = move || {
            let opened = Self::open().map(|window| &*Box::leak(Box::new(window)));
            _ = sender.send(opened.clone());
            _ = opened.map(Self::answer_messages);
        };
        let spawned = std::thread::Builder::new().name("glshare-window".into()).spawn(serve);
        spawned.map_err(|cause| error!(OutOfMemory, "the hidden window's thread cannot be started: {cause}"))?;
        let opened = receiver.recv().map_err(|_| error!(Driver, "the hidden window's thread has ended"))??;
        Ok(*window.insert(opened))
    }

    fn open() -> Result<Self> {
        const CLASS: &CStr = c"glshare";
        const PIN_THE_MODULE_AT_THIS_ADDRESS: u32 = 1 | 4;
        const OWN_DEVICE_CONTEXT: u32 = 0x20;
        const POPUP_THAT_CLIPS: u32 = 0x8600_0000;
        const GL_IN_A_WINDOW: u32 = 0x24;
        let win32 = load()?;
        let (size, rest) = (size_of::<PixelFormat>() as u16, [0; 30]);
        let format = PixelFormat { size, version: 1, flags: GL_IN_A_WINDOW, pixel_type: 0, colour_bits: 32, rest };
        // SAFETY: the structs are laid out as Windows declares them, and each handle is checked by the next call.
        unsafe {
            // This thread never ends, so the DLL that holds its code must not be unloaded.
            let mut module = 0;
            (win32.GetModuleHandleExA)(PIN_THE_MODULE_AT_THIS_ADDRESS, CLASS.as_ptr().cast(), &mut module);
            // This fails if an earlier attempt has registered the class, which then serves just as well.
            (win32.RegisterClassA)(&WindowClass {
                style: OWN_DEVICE_CONTEXT,
                procedure: win32.DefWindowProcA,
                extra_bytes: [0; 2],
                module,
                icon_cursor_brush_and_menu: [0; 4],
                name: CLASS.as_ptr(),
            });
            let name = CLASS.as_ptr();
            let window = (win32.CreateWindowExA)(0, name, name, POPUP_THAT_CLIPS, 0, 0, 1, 1, 0, 0, module, 0);
            if window == 0 {
                return Err(no_driver("making a hidden window"));
            }
            let device_context = (win32.GetDC)(window);
            if (win32.SetPixelFormat)(device_context, (win32.ChoosePixelFormat)(device_context, &format), &format) == 0
            {
                let error = no_driver("choosing a pixel format");
                (win32.DestroyWindow)(window);
                return Err(error);
            }
            Ok(Self { win32, device_context })
        }
    }

    fn answer_messages(&self) {
        const CLOSE: u32 = 0x10;
        let mut message = Message::default();
        // SAFETY: `message` has room for an `MSG`, whose second field is the message's number.
        unsafe {
            while (self.win32.GetMessageA)(&mut message, 0, 0, 0) != -1 {
                // A request to close all of a program's windows must not take this one from under the contexts.
                if message.as_ptr().cast::<Handle>().add(1).cast::<u32>().read() != CLOSE {
                    (self.win32.DispatchMessageA)(&message);
                }
            }
        }
    }
}

fn load() -> Result<Win32> {
    // SAFETY: these are the system's own libraries, whose initialisers are harmless.
    let libraries =
        ["kernel32.dll", "user32.dll", "gdi32.dll", "opengl32.dll"].map(|name| unsafe { Library::new(name) });
    let libraries = libraries.into_iter().flatten().collect::<Vec<_>>().leak();
    let find = |name: &str| libraries.iter().map(|library| address(library, name)).find(|found| !found.is_null());
    // SAFETY: the libraries have been leaked, so they stay loaded.
    let win32 = unsafe { Win32::load(|name| find(name).unwrap_or_default()) };
    win32.ok_or_else(|| error!(NoDriver, "this Windows has no opengl32.dll: install the GPU's driver"))
}

fn no_driver(doing: &str) -> Error {
    let cause = std::io::Error::last_os_error();
    error!(NoDriver, "WGL is not usable ({doing} failed: {cause}): install the GPU's driver, and run on a desktop")
}

pub(super) struct NativeContext {
    window: &'static Window,
    handle: Handle,
}

/// Makes the context, and on failure makes the one before it current again.
pub(super) fn open(options: &HeadlessOptions) -> Result<Headless> {
    let window @ Window { win32, .. } = Window::get()?;
    // SAFETY: these calls only read the thread's state.
    let (device_context, context) = unsafe { ((win32.wglGetCurrentDC)(), (win32.wglGetCurrentContext)()) };
    let opened = NativeContext::new(window, options.profile).and_then(|made| Headless::adopt(made, options));
    // SAFETY: the two were current a moment ago, or are both 0.
    opened.inspect_err(|_| _ = unsafe { (win32.wglMakeCurrent)(device_context, context) })
}

impl NativeContext {
    fn new(window: &'static Window, profile: Profile) -> Result<Self> {
        const MAJOR: i32 = 0x2091;
        const MINOR: i32 = 0x2092;
        const PROFILE: i32 = 0x9126;
        let Window { win32, device_context } = window;
        // Only a context that is current can be asked for the function that takes a version, so an old one comes first.
        // SAFETY: the device context is the hidden window's, and has a pixel format.
        let first = match unsafe { (win32.wglCreateContext)(*device_context) } {
            0 => return Err(no_driver("wglCreateContext")),
            handle => Self { window, handle },
        };
        first.make_current()?;
        // SAFETY: a context is current, and the result has the type of the function that is named.
        let create = unsafe { (win32.wglGetProcAddress)(c"wglCreateContextAttribsARB".as_ptr()) };
        let create =
            create.ok_or_else(|| error!(NoDriver, "Windows has only its own GL 1.1: install the GPU's driver"))?;
        let mask = match profile {
            Profile::Core => 1,
            Profile::Compatibility => 2,
            Profile::Es => 4,
        };
        let mut made = profile.versions().iter().map(|&(major, minor)| {
            let attributes = [MAJOR, major.into(), MINOR, minor.into(), PROFILE, mask, 0];
            // SAFETY: the list ends in 0, and no shared context is named.
            unsafe { create(*device_context, 0, attributes.as_ptr()) }
        });
        let found = made.find(|&handle| handle != 0).map(|handle| Self { window, handle });
        found.ok_or_else(|| error!(Unsupported, "the GL driver gives no {profile:?} context that is new enough"))
    }

    pub(super) fn make_current(&self) -> Result<()> {
        const BUSY: i32 = 170;
        let Window { win32, device_context } = self.window;
        // SAFETY: both handles are alive. WGL refuses a context that is current on another thread.
        if unsafe { (win32.wglMakeCurrent)(*device_context, self.handle) } != 0 {
            return Ok(());
        }
        Err(if last_code() == BUSY { current_on_another_thread() } else { failed("wglMakeCurrent") })
    }

    pub(super) fn release(&self) -> Result<()> {
        let win32 = &self.window.win32;
        // SAFETY: these calls only read and clear the thread's state.
        let released = unsafe { (win32.wglGetCurrentContext)() != self.handle || (win32.wglMakeCurrent)(0, 0) != 0 };
        if released { Ok(()) } else { Err(failed("wglMakeCurrent")) }
    }
}

impl Drop for NativeContext {
    fn drop(&mut self) {
        report("releasing a headless context", self.release());
        // SAFETY: the context is ours. WGL refuses to delete one that is current on another thread.
        if unsafe { (self.window.win32.wglDeleteContext)(self.handle) } == 0 {
            report("destroying a headless context", Err(failed("wglDeleteContext")));
        }
    }
}

impl std::fmt::Debug for NativeContext {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "HGLRC({:#x})", self.handle)
    }
}

/// The thread's last error. Drivers put a facility in its upper half.
fn last_code() -> i32 {
    std::io::Error::last_os_error().raw_os_error().unwrap_or(0) & 0xffff
}

fn failed(call: &str) -> Error {
    let code = last_code();
    error!(Driver, "{call} failed: {}", std::io::Error::from_raw_os_error(code)).with_code(code)
}

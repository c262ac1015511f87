use holloway_lua::ErrorKind::{Borrowed, Closed, Conversion, Runtime};
use holloway_lua::{AnyUserData, Function, Lua, Result, UserData, UserDataRef, UserDataRegistry};

use super::{OnDrop, assert_fails, eval, plain_and_stressed, run, stressed};

#[derive(Debug, PartialEq)]
struct Point(i64, i64);

impl UserData for Point {
    fn register(registry: &mut UserDataRegistry<Point>) {
        registry.add_field_method_get("x", |_, this| Ok(this.0));
        registry.add_field_method_set("x", |_, this, x| {
            this.0 = x;
            Ok(())
        });
        registry.add_function("origin", |_, ()| Ok(Point(0, 0)));
        registry.add_method("reading", |_, _, body: Function| body.call::<()>(()));
        registry.add_method_mut("writing", |_, _, body: Function| body.call::<()>(()));
        registry.add_meta_method("__eq", |_, this, other: UserDataRef<Point>| Ok(*this == *other));
        registry.add_meta_method("__index", |_, _, key: String| Ok(format!("no {key}")));
        registry.add_meta_method_mut("__close", |_, this, ()| {
            this.1 = -1;
            Ok(())
        });
        registry.add_meta_function("__mul", |_, (factor, it): (i64, UserDataRef<Point>)| {
            Ok(Point(factor * it.0, factor * it.1))
        });
    }
}

fn global_point(lua: &Lua) -> Result<AnyUserData> {
    lua.globals().set("p", Point(1, 2))?;
    lua.globals().get("p")
}

#[test]
fn fields_methods_and_metamethods_work() {
    plain_and_stressed(|lua| {
        let point = global_point(lua)?;
        run(
            lua,
            "for i = 1, 10 do p.x = p.x + (2 * p).x end
             assert(0 * p == p.origin() and p ~= p.origin() and p.z == 'no z')
             assert(tostring(p):find '^Point: 0x' and getmetatable(p) == false)
             local _ <close> = p",
        )?;
        assert_eq!(*point.borrow::<Point>()?, Point(3_i64.pow(10), -1));
        Ok(())
    });
}

#[test]
fn methods_alone_need_no_dispatch() {
    struct Stack(Vec<String>);

    impl UserData for Stack {
        fn register(registry: &mut UserDataRegistry<Stack>) {
            registry.add_method_mut("push", |_, this, item| {
                this.0.push(item);
                Ok(this.0.concat())
            });
        }
    }

    stressed(|lua| {
        let source = "local s = ...; for i = 1, 8 do s:push(i) end; return s:push('.'), s.pop";
        assert_eq!(
            lua.load(source).call::<(String, bool)>(Stack(Vec::new()))?,
            ("12345678.".to_owned(), false)
        );
        Ok(())
    });
}

#[test]
fn misuse_is_an_error() -> Result<()> {
    let lua = Lua::new();
    let point = global_point(&lua)?;
    let bad_self = "test:1: bad argument #1 to 'reading' (Point expected, got FILE*)";
    assert_fails(run(&lua, "p.reading(io.stdin)"), Conversion, bad_self);
    let bad_argument = "test:1: bad argument #1 to 'reading' (function expected, got number)";
    assert_fails(run(&lua, "p:reading(1)"), Conversion, bad_argument);
    assert_fails(
        run(&lua, "p.x = {}"),
        Conversion,
        "test:1: bad value for field 'x' (number expected, got table)",
    );
    assert_fails(run(&lua, "p.y = 1"), Runtime, "test:1: cannot set field 'y' of a Point value");
    assert!(point.is::<Point>() && !point.is::<OnDrop>());
    let file: AnyUserData = eval(&lua, "io.stdin")?;
    assert_fails(file.borrow::<Point>(), Conversion, "Point expected, got FILE*");
    Ok(())
}

#[test]
fn borrows_conflict_as_a_ref_cells_do() {
    stressed(|lua| {
        let point = global_point(lua)?;
        run(lua, "p:reading(function() p:reading(function() end) end)")?;
        let result = run(lua, "p:reading(function() p:writing(print) end)");
        assert_fails(result, Borrowed, "test:1: the Point is borrowed already");
        let result = run(lua, "p:writing(function() return p.x end)");
        assert_fails(result, Borrowed, "test:1: the Point is borrowed mutably already");

        let shared = point.borrow::<Point>()?;
        assert_fails(point.take::<Point>(), Borrowed, "the Point is borrowed already");
        drop(shared);
        point.borrow_mut::<Point>()?.0 = 5;
        assert_eq!(point.take::<Point>()?, Point(5, 2));
        assert_fails(
            run(lua, "return p.x"),
            Closed,
            "test:1: the Point was taken from its userdata",
        );
        Ok(())
    });
}

#[test]
fn a_borrow_outlasts_its_userdata_and_its_state() -> Result<()> {
    let lua = Lua::new();
    let mut point = lua.create_userdata(Point(1, 2))?.borrow_mut::<Point>()?;
    lua.gc_collect()?;
    drop(lua);
    point.0 += 1;
    assert_eq!(*point, Point(2, 2));
    Ok(())
}

"""A column that would change what the forecasts mean is used, or else named in an error."""

import pytest


@pytest.mark.parametrize(
    "text",
    [
        "question,name,response,confidence\nq,ana,No,80\nq,bo,Yes,55\n",
        "question,name,answer,How sure are you?\nq,ana,false,80\nq,bo,true,55\n",
        "question,name,prediction,confidence\nq,ana,0,80%\nq,bo,1,55%\n",
        "question,name,forecast,probability\nq,ana,No,.8\nq,bo,Yes,.55\n",
        "question,name,pick,certainty\nq,ana,Y,.9\nq,ana,N,.8\nq,bo,Y,.55\n",
        "question,name,outcome,answer,confidence\nq,ana,1,no,.8\nq,bo,1,yes,.55\n",
        "question,name,prediction,probability\nq,ana,0,.2\nq,bo,1,.55\n",  # of yes, as models give
    ],
)
def test_a_number_beside_an_answer_is_the_chance_of_what_it_should_be(imported, text):
    assert imported(text).chances() == {"q": {"ana": 0.2, "bo": 0.55}}


def test_a_confidence_that_may_be_on_another_scale_is_asked_about(imported):
    text = "question,name,response,confidence\nq,ana,No,20\nq,bo,Yes,90\n"
    assert imported(text).failed("under 50%", "--column option=response", "--column ignore=")
    assert imported(text, flags="--column option=response").chances()["q"]["ana"] == 0.8
    assert imported(text, flags="--column ignore=response").chances()["q"]["ana"] == 0.2


def test_an_answer_among_two_listed_outcomes_leaves_the_rest_to_the_other(imported):
    text = "match,name,prediction,confidence\ncup,ana,Owls,70\ncup,bo,Cats,60\n"
    assert imported(text).failed("no usable forecast")
    result = imported(text, "match,outcomes\ncup,Owls|Cats\n")
    assert result.chances() == {"cup": {"ana": 0.7, "bo": 0.4}}


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("question,user,p,Sent\nq,a,.1,2026-03-02\nq,a,.6,2026-03-01\n", "time=Sent"),
        ("question,user,p,Sent\nq,a,.1,2 Mar 2026\nq,b,.6,1 Mar 2026\n", "time=Sent"),
        ("Sent,name,Rain?\n1772442000,a,.1\n1772355600,b,.6\n", "time=Sent"),
        (
            "question,user,p,Sent\nq,a,.1,EU\nq,a,.6,US\n",
            "question=question --column question=Sent",
        ),
        (
            "question,user,p,date,horizon\nq,a,.1,2026-03-01,1\nq,a,.6,2026-03-02,2\n",
            "question=question --column question=horizon",
        ),
        ("question,user,p,Says\nq,a,.9,no\nq,b,.6,yes\nr,a,.7,yes\n", "option=Says"),
        ("question,user,confidence,Says\nq,a,.9,no\nq,b,.6,yes\n", "option=Says"),
        (
            "name,email,Rain?\nana,a@example.org,.1\nana,b@example.org,.6\n",
            "forecaster=name --column forecaster=email",
        ),
    ],
)
def test_the_column_is_named_with_flags_that_work(imported, text, flags):
    ignore = f"--column ignore={flags.rpartition('=')[2]}"
    assert imported(text).failed(f"--column {flags}", ignore)
    used, left_out = (imported(text, flags=f).events() for f in (f"--column {flags}", ignore))
    assert used != left_out


def test_columns_that_change_nothing_need_no_flag(imported):
    result = imported(
        "id,question,user,p,kickoff,is bot,notes,country\n1,q,a,.1,2026-03-02,no,hm,FR\n"
        "2,q,b,.3,2026-03-02,yes,,US\n3,q,a,.6,2026-03-02,no,sure now,FR\n"
    )
    assert result.chances() == {"q": {"a": 0.6, "b": 0.3}}
